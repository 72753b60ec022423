/* Follows the jitdumps of running processes, for the CFI that live unwinding needs. The files are
 * read on the I/O pool. One thread announces and prunes, and any thread may search. */
#pragma once

#include "base/io_pool.h"
#include "process/table.h"
#include "symbol/jit/cfi_index.h"

struct live_jitdumps;

/* `is_monotonic` says that the events' times are on CLOCK_MONOTONIC, as a jitdump's are. */
struct live_jitdumps *live_jitdumps_new(struct io_pool *pool, bool is_monotonic,
					struct reel_error *err);
/* Call this before freeing the pool. Accepts NULL. */
void live_jitdumps_free(struct live_jitdumps *dumps);

/* Call this for each mapping of a jitdump, with the time of its record. */
bool live_jitdumps_announce(struct live_jitdumps *dumps, int32_t pid, const char *path,
			    uint64_t time, struct reel_error *err);
/* Drops the dumps of the processes that are no longer in the table. */
void live_jitdumps_prune(struct live_jitdumps *dumps, const struct process_table *table);

struct jit_query {
	int32_t pid;
	uint64_t time;
	/* The time of any sample that has been taken already, and is no earlier than `time`. The
	 * later it is, the less often a dump is read. */
	uint64_t horizon;
};

/* As cfi_index_find(). */
struct cfi_function *live_jitdumps_find(struct live_jitdumps *dumps, const struct jit_query *query,
					uint64_t *address);
