/* File I/O helpers. Most only set errno, because the caller can write a better error message. */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"

/* Both retry after a short write or EINTR. write_all() also waits on a full non-blocking pipe. */
bool write_all(int fd, const void *bytes, size_t size);
bool write_all_at(int fd, const void *bytes, size_t size, uint64_t offset);

/* False if the file ends first, too. */
bool pread_all(int fd, void *into, size_t size, uint64_t offset);
/* These append to `into` until end of file. `path` is relative to `dir`, which may be AT_FDCWD. */
bool read_rest(int fd, struct buffer *into);
bool read_file(int dir, const char *path, struct buffer *into);
/* Reads a short /proc or /sys file as a string, without its trailing newline. */
bool read_line(int dir, const char *path, char *line, size_t size);
/* Reads the decimal number at the start of a /proc or /sys file. */
bool read_number(int dir, const char *path, int64_t *number);

/* Returns whether two results of stat() describe the same inode. */
static inline bool same_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

struct fd_path {
	char text[32];
};

/* Returns "/proc/self/fd/N", which leads to the open file even after a rename or an unlink. */
struct fd_path fd_path(int fd);

/* Opens an untrusted path for reading. Anything but a regular file fails with EINVAL before it is
 * opened for I/O, because a FIFO would block and opening a device can have side effects. `flags`
 * may add O_NOFOLLOW. */
int open_regular(int dir, const char *path, int flags);
/* Opens an unlinked temporary file for reading and writing, in TMPDIR or /tmp. */
int open_scratch(struct reel_error *err);
