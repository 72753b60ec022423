/* Runs a command as a user who has only these capabilities.
 * Usage: with-caps UID [CAPABILITY_NUMBER...] -- COMMAND... */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <err.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	int end = 2;

	for (; end < argc && strcmp(argv[end], "--") != 0; end++) {
		struct __user_cap_data_struct *set = &sets[atoi(argv[end]) / 32];

		set->effective = set->inheritable = set->permitted |= 1U << atoi(argv[end]) % 32;
	}
	if (end + 1 >= argc)
		errx(2, "usage: with-caps UID [CAPABILITY_NUMBER...] -- COMMAND...");
	if (prctl(PR_SET_KEEPCAPS, 1) || setgid(atoi(argv[1])) || setuid(atoi(argv[1])) ||
	    syscall(SYS_capset, &header, sets))
		err(2, "cannot change user");
	for (int i = 2; i < end; i++)
		if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, atoi(argv[i]), 0, 0))
			err(2, "cannot keep capability %s", argv[i]);
	execvp(argv[end + 1], argv + end + 1);
	err(2, "cannot run %s", argv[end + 1]);
}
