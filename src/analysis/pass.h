/* The ordered pass over one input: it applies sideband, and ties each sample to the thread and the
 * maps of its time. */
#pragma once

#include "analysis/batches.h"
#include "analysis/events.h"
#include "stream/read/reader.h"

/* What the passes noticed. Zeroed means nothing. */
struct findings {
	uint64_t lost, lost_sideband;
	uint64_t switches, waits_with_stack, waits_without_stack;
	bool cannot_unwind; /* there are copies of stacks, from a machine that we cannot unwind */
	bool lost_tracing_data;
	struct reel_error damage; /* the first */
};

struct pass_options {
	struct reader *reader;
	bool is_stream; /* its records may come slowly, so do not sit on them */
	const struct analysis_options *analysis;
	const struct profile_sink *sink;
	const struct filter *filter;
	struct events *events;
	struct symbolizer *naming;
	struct batches *batches;
	struct findings *findings;
};

/* On return, even with a failure, nothing of the reader's is held. */
bool pass_run(const struct pass_options *options, struct reel_error *err);
