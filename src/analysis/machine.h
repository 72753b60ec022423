/* One host and one boot, as one run of a recorder saw it: what runs on from each of its files to
 * the next. Only the ordered pass uses it. */
#pragma once

#include "analysis/deferred.h"
#include "analysis/offcpu.h"

struct machine {
	const struct run *run;
	struct symbolizer *symbolizer; /* its kernel and binaries; made when first needed */
	struct process_scope *scope;   /* of the file that was opened last */
	size_t scope_count;
	struct map counters; /* the last value read, by id, or by id and thread */
	struct offcpu offcpu;
	struct deferred deferred;

	uint64_t first_time, now;
	uint64_t reach; /* of the files that have ended, as our recorder stored it; else 0 */
	size_t open_files, unopened_files;
};

/* Accepts NULL. */
void machine_free(struct machine *machine);

/* The scope for an input that is being opened, with a reference for the caller. */
struct process_scope *machine_scope_for(struct machine *machine, struct symbolizer_context *context,
					const struct input *input, const struct metadata *metadata,
					struct reel_error *err);

/* How far a counter has risen since it was last read. False when memory runs out. */
bool machine_read_counter(struct machine *machine, uint64_t id, int32_t tid, uint64_t value,
			  uint64_t *rise);

/* Call this when a file has ended. Passes on the waits and samples that no later file completes. */
bool machine_end_file(struct machine *machine, uint64_t reach, struct reel_error *err);
