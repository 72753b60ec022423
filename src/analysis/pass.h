/* The ordered pass: it applies sideband, ties each sample to the thread and the maps of its time,
 * and hands it through the off-CPU and deferred-callchain stages to the batches. */
#pragma once

#include "analysis/input_state.h"
#include "analysis/record_source.h"

/* Zeroed, with `context` and the source's first group set, means at the start. */
struct pass {
	struct input_context *context;
	struct record_source source;
	/* By run; NULL before its first file and after its last. */
	ARRAY(struct machine *) machines;
	enum { PASS_AT_STEP, PASS_AT_RECORDS, PASS_AT_CLOSE, PASS_DONE } stage;
	uint64_t bytes_since_flush;
};

/* Runs one worker's turn; see batches_options. */
bool pass_advance(void *pass, bool *is_done, struct reel_error *err);
struct reader *pass_reader(void *context);
/* No batch may be left. */
void pass_free(struct pass *pass);
