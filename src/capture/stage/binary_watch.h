/* Opens each mapped binary while its process is alive, to read its build-id, copy it to the store,
 * and let live unwinding read it. The files are opened on the I/O pool, so that a slow mount delays
 * only its own results. Not thread-safe, except where stated. */
#pragma once

#include "base/buffer.h"
#include "capture/python/cpython.h"
#include "capture/stage/cgroup_filter.h"
#include "capture/stage/live_binaries.h"
#include "process/table.h"
#include "symbol/store/store.h"

/* The caller sets all but the last field. */
struct binary_watch {
	struct process_table *table;
	struct io_pool *pool;
	const struct cgroup_filter *cgroups;
	bool wants_build_ids, finds_interpreters;
	struct store *store;	    /* or NULL */
	struct live_binaries *live; /* or NULL */
	struct notices notices;

	ARRAY(struct binary_probe *) overdue;
};

/* Call this for each executable mapping. Unless the file is slow to open, this sets its build_id.
 * If it has been overwritten since its last mapping, this sets is_replaced: map it again. */
bool watch_mapping(struct binary_watch *watch, struct mapped_file *file,
		   const struct mmap_record *mmap, struct reel_error *err);
/* Copies the binaries of a process that has turned out to be in a target cgroup. */
bool watch_store_process(struct binary_watch *watch, int32_t pid, struct reel_error *err);
/* Takes the results for slow files, waiting until the deadline on CLOCK_MONOTONIC, if it is not 0.
 * Appends a correction for each new build-id. */
void watch_collect(struct binary_watch *watch, uint64_t deadline, struct buffer *corrections);
/* Warns of the files that have still not been opened. */
void watch_warn_of_overdue(const struct binary_watch *watch);
/* Call this before freeing the table. */
void watch_free(struct binary_watch *watch);

/* The `removed` hook of the process table. */
void unwatch_file(void *context, struct mapped_file *file);
/* Fills in what the unwinder needs to know of a watched file. Thread-safe. */
void watched_file_describe(const struct mapped_file *file, struct code_region *region);
/* Returns NULL unless the file is watched, and holds CPython. Thread-safe. */
const struct cpython *watched_file_cpython(const struct mapped_file *file);
