/* Gives live stacks their Python frames. It loads the BPF program when the first CPython appears,
 * tells it of each one, and turns what it sends into addresses, and the mappings that name them.
 *
 * Only the record loop calls these, except where stated. All but the first accept NULL. */
#pragma once

#include "base/io_pool.h"
#include "capture/python/program.h"
#include "capture/python/stacks.h"
#include "process/table.h"

struct python_tracker;

/* The tracker borrows all of these. */
struct python_tracker_options {
	const struct record_options *record;
	struct python_program *program;
	const struct process_table *table;
	struct io_pool *pool;
	uint64_t ring_bytes; /* of all the sample rings */
	int wake_fd;	     /* an eventfd, which is signalled when the program has been loaded */
};

struct python_tracker *python_tracker_new(const struct python_tracker_options *options,
					  struct reel_error *err);
/* Call this after freeing the pool. */
void python_tracker_free(struct python_tracker *tracker);

/* Call this for each executable mapping, once its file is watched. */
bool python_tracker_add_mapping(struct python_tracker *tracker, struct mapped_file *file,
				const struct mmap_record *mmap, struct reel_error *err);
/* Waits for the program, if it is being loaded. Call this before sampling starts. */
void python_tracker_wait(struct python_tracker *tracker);
/* Tells the program of the processes that had to wait. Call this often. */
void python_tracker_poll(struct python_tracker *tracker);
/* Whether a CPython has started lately. Others may follow, and must be found before they exit. */
bool python_tracker_expects_more(const struct python_tracker *tracker);

/* Takes one synthesized MMAP2, and applies it to the process table. */
struct python_mapping_sink {
	bool (*take)(void *context, struct record record, struct reel_error *err);
	void *context;
};

/* A pass calls the first after it has noted the heads of the sample rings, then reads the sideband,
 * and then calls the second. So each sample has its stack, and each stack its process. */
void python_tracker_read(struct python_tracker *tracker);
bool python_tracker_resolve(struct python_tracker *tracker, uint64_t round,
			    struct python_mapping_sink sink, struct reel_error *err);
/* Frees the stacks that no worker can need, now that this many rounds have been packed. */
void python_tracker_release(struct python_tracker *tracker, uint64_t rounds_packed);

/* Thread-safe. Accepts NULL. */
bool python_tracker_has_stack(struct python_tracker *tracker, const struct sample *sample);
/* Returns the sample's Python stack, or NULL. If it should have had one, this counts that, or says
 * why it has none. Thread-safe. */
const struct python_stack *python_tracker_find(struct python_tracker *tracker,
					       const struct planned_event *event,
					       const struct sample *sample,
					       const struct native_stack *native);
/* Warns if many samples of Python code got no frames. Call this at the end. */
void python_tracker_warn_of_misses(const struct python_tracker *tracker);
