/* How a recording holds a process's arguments: an MMAP2 of one byte, with no access, whose path is
 * "cmdline::" and the arguments with spaces between them. It follows the exec, and holds for the
 * process and its children until they exec. Stock perf takes it for a mapping of data. */
#pragma once

#include "format/sideband.h"

#define CMDLINE_ADDRESS 0xffe /* below mmap_min_addr */
#define CMDLINE_PREFIX "cmdline::"

enum { MAX_CMDLINE_SIZE = 4000 };

/* Returns NULL for any other mapping. */
static inline const char *cmdline_of_mmap(const struct mmap_record *mmap)
{
	return mmap->start == CMDLINE_ADDRESS && starts_with(mmap->path, CMDLINE_PREFIX)
		       ? mmap->path + strlen(CMDLINE_PREFIX)
		       : NULL;
}

static inline bool is_cmdline_record(const struct record *mmap_record)
{
	struct mmap_record mmap;

	return mmap_decode(mmap_record, &mmap) && cmdline_of_mmap(&mmap);
}

/* `path` has the prefix. */
static inline struct mmap_record cmdline_mmap(int32_t pid, const char *path)
{
	return (struct mmap_record){
		.pid = pid, .tid = pid, .start = CMDLINE_ADDRESS, .length = 1, .path = path
	};
}
