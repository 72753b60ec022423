/* Whole reads and writes. These set errno; the caller knows what the file is for, and says so. */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"

/* Both carry on after a short write or a signal. write_all also waits for a non-blocking pipe. */
bool write_all(int fd, const void *bytes, size_t size);
bool write_all_at(int fd, const void *bytes, size_t size, uint64_t offset);

/* Appends the rest of the descriptor, or the whole file (relative to dir, or AT_FDCWD). */
bool read_rest(int fd, struct buffer *into);
bool read_file(int dir, const char *path, struct buffer *into);
/* A short file of /proc or /sys as text, without its last newline. */
bool read_line(int dir, const char *path, char *line, size_t size);
/* The decimal number that starts such a file. */
bool read_number(int dir, const char *path, int64_t *number);

/* Whether two results of stat() describe the same inode. */
static inline bool same_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

struct fd_path {
	char text[32];
};

/* "/proc/self/fd/N", which leads to the open file even after a rename or an unlink. */
struct fd_path fd_path(int fd);

/* Opens for reading a path that someone else chose. Anything but a regular file fails with EINVAL,
 * and is never really opened: a FIFO would block, and a device could act. flags may add
 * O_NOFOLLOW. */
int open_regular(int dir, const char *path, int flags);
/* A nameless file for reading and writing, in TMPDIR or /tmp. */
int open_scratch(struct reel_error *err);
