#include "events/cpus.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"

#define CPU_DIR "/sys/devices/system/cpu"

bool cpus_read(const char *state, int_list *cpus, struct reel_error *err)
{
	char path[64], text[4096];

	snprintf(path, sizeof path, CPU_DIR "/%s", state);
	if (!read_line(AT_FDCWD, path, text, sizeof text))
		snprintf(text, sizeof text, "0-%ld", sysconf(_SC_NPROCESSORS_ONLN) - 1);
	return parse_int_list(text, cpus, err);
}

/* The kernel makes this directory anew for each start of the CPU, also on a resume from suspend.
 * Reading an event on the CPU would tell as much, but would interrupt it. */
uint64_t cpu_generation(int cpu)
{
	struct stat status;
	char path[64];

	snprintf(path, sizeof path, CPU_DIR "/cpu%d/topology", cpu);
	return stat(path, &status) == 0 ? status.st_ino : 0;
}
