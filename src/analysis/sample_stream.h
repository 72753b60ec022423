/* Recordings as one stream of samples with symbolized stacks, filtered and in time order.
 *
 * The ordered pass cuts the samples into batches, workers unwind, symbolize and format each batch,
 * and the caller pulls the results in order. So they do not depend on the number of workers. A
 * stream is for one thread at a time, and an analysis can be read once. */
#pragma once

#include "analysis/record_source.h"
#include "analysis/sample.h"

struct sample_stream;

/* Nothing is read until the first pull. The needs are copied. */
struct sample_stream *sample_stream_open(struct analysis *analysis,
					 const struct sample_needs *needs, struct reel_error *err);
/* The same for some of the inputs, which must outlive the stream. */
struct sample_stream *sample_stream_open_parts(struct analysis *analysis, const part_list *parts,
					       unsigned workers, const struct sample_needs *needs,
					       struct reel_error *err);
/* May be called at any point. If an input is a pipe and there are workers, it waits for the pipe's
 * next data. Accepts NULL. */
void sample_stream_close(struct sample_stream *stream);
DEFINE_SCOPED(sample_stream_cleanup, struct sample_stream, sample_stream_close)

/* The next sample, which is valid until the next call; NULL at the end and after a failure. */
const struct resolved_sample *sample_stream_next(struct sample_stream *stream);
/* With text_only: what the formatter made of the next samples; false at the end and after a
 * failure.
 */
bool sample_stream_next_text(struct sample_stream *stream, struct cursor *text);

/* Call this after the end. It fails if reading did. Corruption is no failure here: see
 * analysis_outcome. */
bool sample_stream_finish(struct sample_stream *stream, struct reel_error *err);

/* Call this before the first pull or after the end. A pipe may add events in between. */
const event_list *sample_stream_events(const struct sample_stream *stream);

/* Pulls all the text of a stream with text_only, gives it to `write`, and finishes the stream. */
bool sample_stream_write(struct sample_stream *stream,
			 bool (*write)(void *context, const void *bytes, size_t size,
				       struct reel_error *err),
			 void *context, struct reel_error *err);
