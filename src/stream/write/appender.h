/* Appends to an fd, and can reserve disk space. For a regular file, a failed append is undone. */
#pragma once

#include "base/error.h"

struct appender {
	int fd;
	const char *name;
	bool is_file;
	uint64_t size;
	uint64_t reserved_end; /* fallocate has reserved space up to here */
	bool is_broken;	       /* a partial write could not be undone */
};

bool appender_append(struct appender *out, const void *bytes, size_t size, struct reel_error *err);
bool appender_overwrite(struct appender *out, const void *bytes, size_t size, uint64_t offset,
			struct reel_error *err);
/* Fails if `size` more bytes exceed the free space or RLIMIT_FSIZE. A filesystem without fallocate
 * is assumed to have space. */
bool appender_reserve(struct appender *out, size_t size, struct reel_error *err);
/* Frees the space that was reserved but not used. */
bool appender_unreserve(struct appender *out, struct reel_error *err);
