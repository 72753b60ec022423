/* Symbolizes each distinct address once. Thread-safe, but slow, so cache what it returns. */
#pragma once

#include "analysis/dso_table.h"
#include "analysis/options.h"
#include "analysis/sample.h"
#include "base/concurrent_map.h"

struct code_addr {
	const struct dso *dso;
	uint64_t offset;
	/* FRAME_IS_RETURN: the call before the offset is what is to be symbolized. FRAME_IS_DATA:
	 * the mapping is not executable. */
	unsigned flags;
	struct symbol jit_symbol; /* the JIT function that was there at the time */
	struct source_frame jit_source;
};

/* Where one CPU makes frames, so that it alone writes those cache lines. */
struct frame_store {
	pthread_mutex_t lock; /* it comes before those of the maps */
	struct arena arena;
	struct buffer texts; /* scratch */
	uint32_t next_serial, serials_left, serials_taken;
	char padding[64];
};

enum { FRAME_STORES = 16 };

struct frame_set {
	const struct analysis_options *options;
	const struct sample_needs *needs;
	struct serials *serials;
	const struct frame *truncated[STACK_END_COUNT], *woken_by;
	const struct frame *by_state[THREAD_STATE_COUNT]; /* none for THREAD_RUNNING */
	atomic_bool has_chain_ends;			  /* some function has ends_chain */
	struct concurrent_map addresses, functions;	  /* by the hashes of their keys */
	struct frame_store stores[FRAME_STORES];
};

/* The first three fields are set already. */
bool frame_set_init(struct frame_set *set, const struct dso_table *dsos, struct reel_error *err);
void frame_set_free(struct frame_set *set);

/* The innermost frame at the address; NULL when memory runs out. */
const struct frame *frame_set_find(struct frame_set *set, const struct code_addr *addr);
/* Hints that the address will be looked up soon, with no flags. */
void frame_set_prefetch(const struct frame_set *set, const struct code_addr *addr,
			enum prefetch_step step);
