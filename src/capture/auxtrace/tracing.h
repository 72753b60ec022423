/* The AUX areas of a recording: one for each CPU, or for each thread where the trace has no times.
 *
 * The kernel maps an area only on a tracing event itself, behind a ring of that event's own. So
 * these are not among the recording's other rings, and the loop's thread drains both. */
#pragma once

#include "capture/stage/record_layout.h"

struct aux_tracing;

/* Takes one AUXTRACE record with its payload, and may take the buffer's memory too. */
struct aux_trace_sink {
	bool (*take)(void *context, struct buffer *trace, struct reel_error *err);
	void *context;
};

/* Call this when every counter is open, and before any is enabled. */
struct aux_tracing *aux_open(const struct counter_set *counters,
			     const struct record_options *options, struct reel_error *err);
/* Accepts NULL. */
void aux_close(struct aux_tracing *aux);

/* The records that must precede the trace in each file. */
void put_aux_preamble(struct buffer *b, const struct aux_tracing *aux,
		      const struct record_layout *layout);
/* Readable when it is time to drain. */
int aux_wake_fd(const struct aux_tracing *aux);
/* Appends the rings' records, and with full tracing hands on what the areas hold. */
bool aux_drain(struct aux_tracing *aux, struct buffer *records, struct aux_trace_sink trace_sink,
	       struct reel_error *err);
bool aux_snapshot(struct aux_tracing *aux, struct aux_trace_sink trace_sink,
		  struct reel_error *err);
/* Warns if the trace has gaps. */
void aux_warn_of_gaps(const struct aux_tracing *aux);
