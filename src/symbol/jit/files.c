#include "symbol/jit/files.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <zlib.h>

#include "base/file.h"

#define MAP_PREFIX "/tmp/perf-"

enum { MAX_LINKS = 40 }; /* in one path, as in the kernel */

struct jit_map_path jit_map_path(int32_t pid)
{
	struct jit_map_path path;

	snprintf(path.text, sizeof path.text, MAP_PREFIX "%d.map", pid);
	return path;
}

bool pid_of_jit_map(const char *path, int32_t *pid)
{
	if (!starts_with(path, MAP_PREFIX))
		return false;
	*pid = strtol(path + strlen(MAP_PREFIX), NULL, 10);
	return strcmp(path, jit_map_path(*pid).text) == 0;
}

static bool differs_from_ours(int32_t pid, const char *name)
{
	char their_path[64], our_path[64];
	struct stat theirs, ours;

	snprintf(their_path, sizeof their_path, "/proc/%d/%s", pid, name);
	snprintf(our_path, sizeof our_path, "/proc/self/%s", name);
	return stat(their_path, &theirs) == 0 && stat(our_path, &ours) == 0 &&
	       !same_inode(&theirs, &ours);
}

int open_container_root(int32_t pid)
{
	char path[64];

	if (!differs_from_ours(pid, "ns/pid") && !differs_from_ours(pid, "ns/mnt") &&
	    !differs_from_ours(pid, "root"))
		return -1;
	snprintf(path, sizeof path, "/proc/%d/root", pid);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int32_t namespace_pid(int32_t pid)
{
	SCOPED_BUFFER status = { 0 };
	char path[64];

	snprintf(path, sizeof path, "/proc/%d/status", pid);
	read_file(AT_FDCWD, path, &status);
	const char *line = strstr(buffer_string(&status), "\nNSpid:\t");
	if (!line)
		return pid;
	/* The line has one pid for each namespace, outermost first. */
	return strtol(memrchr(line, '\t', 1 + strcspn(line + 1, "\n")), NULL, 10);
}

/* Moves `*at` to its entry `name`, without following a symbolic link or leaving the root. */
static bool enter(int root, int *at, const char *name, int flags)
{
	struct stat top, here;

	if (strcmp(name, "..") == 0) {
		if (fstat(root, &top) != 0 || fstat(*at, &here) != 0)
			return false;
		if (same_inode(&top, &here))
			return true;
	}
	SCOPED_CLOSE int from = move_fd(at);
	*at = openat(from, *name ? name : ".", O_PATH | O_NOFOLLOW | O_CLOEXEC | flags);
	return *at >= 0;
}

int walk_path_in_root(int root, const char *path, int flags)
{
	SCOPED_CLOSE int at = fcntl(root, F_DUPFD_CLOEXEC, 0);
	SCOPED_FREE char *text = strdup(path);
	char *rest = text, target[PATH_MAX], *joined;

	if (!text)
		return -1;
	for (unsigned links = 0; rest;) {
		const char *name = strsep(&rest, "/");
		bool follows = rest || !(flags & O_NOFOLLOW);
		int size = follows ? (int)readlinkat(at, name, target, sizeof target) : -1;

		if (size <= 0) {
			if (!enter(root, &at, name, rest ? O_DIRECTORY : flags))
				return -1;
			continue;
		}
		errno = ELOOP;
		if (++links > MAX_LINKS ||
		    asprintf(&joined, "%.*s%s%s", size, target, rest ? "/" : "", rest ?: "") < 0)
			return -1;
		free(text);
		text = rest = joined;
		if (*rest == '/' && dup3(root, at, O_CLOEXEC) < 0)
			return -1;
	}
	return move_fd(&at);
}

int open_path_in_root(int root, const char *path, int flags)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC | flags, .resolve = RESOLVE_IN_ROOT };
	int fd = syscall(SYS_openat2, root, path, &how, sizeof how);

	/* openat2 came in Linux 5.6, and older seccomp filters answer it with EPERM. It gives up
	 * with EAGAIN if anything is renamed or mounted while it resolves "..". */
	return fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN)
		       ? walk_path_in_root(root, path, flags)
		       : fd;
}

int open_regular_in_root(int root, const char *path)
{
	SCOPED_CLOSE int place = open_path_in_root(root, path, O_NOFOLLOW);

	return place < 0 ? -1 : open_regular(AT_FDCWD, fd_path(place).text, 0);
}

struct build_id jit_file_id(const struct build_id *process_id, const char *dump_path)
{
	struct build_id id = *process_id;

	if (dump_path && id.size)
		store_u32(id.bytes, crc32_z(0, (const Bytef *)dump_path, strlen(dump_path)),
			  BYTE_ORDER == BIG_ENDIAN);
	return id;
}
