/* One kernel and the binaries that ran on it, with the frames that have been found in them. It is
 * reference counted, and thread-safe. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/frame_set.h"

struct symbolizer {
	atomic_uint refcount;
	struct binaries *binaries;
	struct dso_table dsos;
	struct frame_set frames;
};

/* What a stream's symbolizers share. It must outlive them. */
struct symbolizer_context {
	struct analysis *analysis;
	struct sample_needs needs;
	struct serials serials;
};

/* It also gets the symbols that simpleperf or hiperf stored in the metadata. */
struct symbolizer *symbolizer_new(struct symbolizer_context *context, const struct run *run,
				  const struct metadata *metadata, struct reel_error *err);

static inline struct symbolizer *symbolizer_get(struct symbolizer *symbolizer)
{
	atomic_fetch_add_explicit(&symbolizer->refcount, 1, memory_order_relaxed);
	return symbolizer;
}

/* Accepts NULL. */
void symbolizer_put(struct symbolizer *symbolizer);
DEFINE_SCOPED(symbolizer_cleanup, struct symbolizer, symbolizer_put)
