/* Appends to a descriptor, all or nothing where it is a file, and can hold disk space in reserve.
 */
#pragma once

#include "base/error.h"

struct appender {
	int fd;
	const char *name;
	bool is_file;
	uint64_t size;
	uint64_t reserved_end; /* the disk has promised us space up to here */
	bool is_broken;	       /* a failed write left part of itself behind */
};

bool append(struct appender *out, const void *bytes, size_t size, struct reel_error *err);
bool overwrite(struct appender *out, const void *bytes, size_t size, uint64_t offset,
	       struct reel_error *err);
/* Fails when the disk, or the limit on file size, lacks this much more. A filesystem that cannot
 * reserve is taken to have room. */
bool reserve_space(struct appender *out, size_t size, struct reel_error *err);
/* Gives back what was reserved and not used. */
bool release_space(struct appender *out, struct reel_error *err);
