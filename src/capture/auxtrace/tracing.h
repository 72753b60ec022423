/* The AUX areas of a recording: one for each CPU, or for each thread where the trace has no times.
 *
 * The kernel maps an area only on a tracing event itself, behind a ring of that event's own. So
 * these are not among the recording's other rings, and the loop's thread drains both. */
#pragma once

#include "capture/stage/layout.h"

struct aux_tracing;

/* Takes one AUXTRACE record with its payload, and may take the buffer's memory too. */
struct trace_outlet {
	bool (*take)(void *context, struct buffer *trace, struct reel_error *err);
	void *context;
};

/* Call this when every counter is open, and before any is enabled. */
struct aux_tracing *aux_open(const struct counters *counters, const struct record_options *options,
			     struct reel_error *err);
/* Accepts NULL. */
void aux_close(struct aux_tracing *aux);

/* The records that must precede the trace in each file. */
void put_aux_opening(struct buffer *b, const struct aux_tracing *aux, const struct layout *layout);
/* Readable when it is time to drain. */
int aux_wake_fd(const struct aux_tracing *aux);
/* Appends the rings' records, and with full tracing hands on what the areas hold. */
bool aux_drain(struct aux_tracing *aux, struct buffer *records, struct trace_outlet outlet,
	       struct reel_error *err);
bool aux_snapshot(struct aux_tracing *aux, struct trace_outlet outlet, struct reel_error *err);
/* Warns if the trace has gaps. */
void aux_tell_of_gaps(const struct aux_tracing *aux);
