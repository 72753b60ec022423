/* Identifies files and builds. Each build_id_of_* function returns false, with an empty id, if
 * there is no build-id. */
#pragma once

#include "base/build_id.h"

/* Makes a few small reads, and does not move the file position. */
bool build_id_of_file(int fd, struct build_id *id);
bool build_id_of_kernel(struct build_id *id);
/* The name is as in /proc/modules. */
bool build_id_of_module(const char *name, struct build_id *id);
/* The vdso of this process is also that of every other 64-bit process. */
bool build_id_of_vdso(struct build_id *id);

/* A linker often reuses the inode number that it has just freed, which only the generation shows.
 * A generation of 0 means unknown. */
bool file_is_inode(int fd, uint64_t inode, uint64_t generation);

/* The file behind a mapping, as an MMAP2 with no build-id gives it. Inode 0 means unknown. */
struct inode_id {
	uint32_t major, minor;
	uint64_t inode, generation;
};

/* Like file_is_inode(), for a file that may be on another filesystem than the mapped one, such as
 * the file at the same path in another mount namespace. */
bool file_is_same_inode(int fd, const struct inode_id *id);

/* Identifies one version of one file. It omits ctime, which changes when a hard link is added. */
struct file_stamp {
	uint64_t device, inode, size;
	int64_t mtime, mtime_ns;
};

/* On failure the stamp is zeroed. */
bool file_stamp_of_fd(int fd, struct file_stamp *stamp);
bool file_stamp_of_path(const char *path, struct file_stamp *stamp);

static inline bool file_stamp_equal(const struct file_stamp *a, const struct file_stamp *b)
{
	return memcmp(a, b, sizeof *a) == 0;
}

/* Returns a memfd with a copy of this process's vdso, or -1. */
int open_own_vdso(void);
