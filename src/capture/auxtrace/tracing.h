/* The AUX areas of a recording: one per CPU, or one per thread if the trace has no timestamps.
 *
 * The kernel maps an AUX area only on the tracing event's own fd, after a data ring of that event.
 * So these rings are not in the ring_set, and the record loop's thread drains both. */
#pragma once

#include "capture/stage/record_layout.h"

struct aux_tracing;

/* take() receives one AUXTRACE record with its payload, and may take ownership of the buffer. */
struct aux_trace_sink {
	bool (*take)(void *context, struct buffer *trace, struct reel_error *err);
	void *context;
};

/* Call this when every counter is open, and before any is enabled. */
struct aux_tracing *aux_open(const struct counter_set *counters,
			     const struct record_options *options, struct reel_error *err);
/* Accepts NULL. */
void aux_close(struct aux_tracing *aux);

/* Appends the records that must precede the trace data in each file. */
void put_aux_preamble(struct buffer *b, const struct aux_tracing *aux,
		      const struct record_layout *layout);
/* Returns an fd that becomes readable when an area needs draining. */
int aux_wake_fd(const struct aux_tracing *aux);
/* Appends the data rings' records. Unless in snapshot mode, also submits the areas' trace data. */
bool aux_drain(struct aux_tracing *aux, struct buffer *records, struct aux_trace_sink trace_sink,
	       struct reel_error *err);
bool aux_snapshot(struct aux_tracing *aux, struct aux_trace_sink trace_sink,
		  struct reel_error *err);
/* Warns if the trace has gaps. */
void aux_warn_of_gaps(const struct aux_tracing *aux);
