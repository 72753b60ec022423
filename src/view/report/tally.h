/* Totals for `report`, kept for each distinct path of calls in each context. Stacks that differ
 * only in what the report does not show are one path. */
#pragma once

#include "analysis/analysis.h"
#include "base/intern.h"
#include "view/report/options.h"

/* The keys that a frame decides. Those that the report lacks are zero; equal texts are equal
 * pointers, and fit for a terminal. */
struct site {
	const char *dso, *symbol, *source_line, *source_file;
	uint64_t function; /* keeps apart two static functions of one name */
};

/* The keys that a sample decides, in the same way. */
struct context {
	const char *comm, *trace;
	uint32_t event;
	int32_t pid, tid, cpu;
};

/* A frame: the row that it counts towards, and the node of call graphs that it is. */
struct step {
	uint32_t site, node;
};

struct path {
	uint32_t leaf_site, depth;
	struct step steps[]; /* innermost first */
};

struct amount {
	uint64_t weight, samples;
};

static inline void amount_add(struct amount *total, struct amount more)
{
	total->weight += more.weight;
	total->samples += more.samples;
}

struct path_total {
	const struct path *path;
	uint32_t context, event;
	struct amount amount;
};

/* Zeroed, with the first two set, means empty. */
struct tally {
	const struct report_options *options;
	struct columns keys;

	ARRAY(struct path_total) totals;
	struct intern contexts, sites, nodes, paths, texts;
	struct map thread_names;  /* the last of each thread, by tid */
	struct map process_names; /* by pid: its leader's, or else another thread's */

	struct map totals_by_key;
	ARRAY(struct step) step_by_frame;
	ARRAY(struct stack_memory) by_stack;
	ARRAY(struct thread_memory) by_thread;
	struct buffer scratch, trace;
};

/* A profile_sink's `add`. It needs the sample's fields for the trace key, and is slower with them.
 */
bool tally_add(void *tally, const struct resolved_sample *sample, struct reel_error *err);
/* Call this after the last sample, before reading the totals. It sorts them by event. */
void tally_finish(struct tally *tally);
void tally_free(struct tally *tally);

static inline const struct site *tally_site(const struct tally *tally, uint32_t site)
{
	return intern_bytes(&tally->sites, site);
}

static inline const struct context *tally_context(const struct tally *tally, uint32_t context)
{
	return intern_bytes(&tally->contexts, context);
}

const char *tally_node_text(const struct tally *tally, uint32_t node);
