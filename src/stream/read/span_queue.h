/* Spans that have been scanned before they are needed. Zeroed means empty. */
#pragma once

#include "stream/read/scanner.h"

struct span_queue {
	ARRAY(struct record_span) spans;
	size_t taken;
	uint64_t memory; /* of those not yet taken */
};

/* Scans spans until it holds about this many bytes, or the input ends. */
void span_queue_fill(struct span_queue *queue, struct scanner *scanner, uint64_t memory);
/* False if it is empty. */
bool span_queue_take(struct span_queue *queue, struct record_span *span);
void span_queue_free(struct span_queue *queue);
