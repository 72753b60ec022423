/* Opens each mapped binary while its process still lives: for its build-id, for the store, and for
 * live unwinding. */
#pragma once

#include "process/mapped_file.h"
#include "symbol/binary.h"
#include "symbol/store/store.h"

struct binary_watch {
	bool wants_build_ids;
	struct store *store;	   /* or NULL */
	struct binaries *binaries; /* or NULL */
};

/* For a file's first executable mapping. Fills in its build-id, and leaves it an attachment. */
bool watch_binary(const struct binary_watch *watch, struct mapped_file *file,
		  const struct mmap_record *mmap, struct reel_error *err);
/* A hook for a file that nothing maps any more, so that a long recording holds few descriptors. */
void unwatch_binary(void *context, struct mapped_file *file);
/* NULL for code that has no file. */
struct binary *watched_binary(const struct mapped_file *file);
