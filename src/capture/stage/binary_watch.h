/* Opens each mapped binary while its process is alive, to read its build-id, copy it to the store,
 * and load its CFI for live unwinding. */
#pragma once

#include "process/mapped_file.h"
#include "symbol/binary.h"
#include "symbol/store/store.h"

struct binary_watch {
	bool wants_build_ids;
	struct store *store;	      /* or NULL */
	struct binaries *binaries;    /* or NULL */
	struct symbol_cache *symbols; /* that of the registry above */
};

/* Call this for a file's first executable mapping. It sets the file's build_id and binary. */
bool watch_binary(const struct binary_watch *watch, struct mapped_file *file,
		  const struct mmap_record *mmap, struct reel_error *err);
/* The `removed` hook of a process table. It closes the file's fd, so that fds do not pile up. */
void unwatch_binary(void *context, struct mapped_file *file);
