/* Spans that have been scanned before they are needed. One thread may fill it while another goes
 * on with the spans before. */
#pragma once

#include "base/spin_cond.h"
#include "stream/read/scanner.h"

struct span_queue {
	ARRAY(struct record_span) spans;
	size_t taken;
	uint64_t memory; /* of those not yet taken */
	uint64_t wanted_memory;

	pthread_mutex_t lock;
	struct spin_cond filled;
	bool is_claimed; /* the fields above, and the scanner, then belong to the filling thread */
};

#define SPAN_QUEUE_EMPTY                                                     \
	((struct span_queue){ .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, \
			      .filled = SPIN_COND_INITIALIZER })

/* Returns true if it is to be filled to about this many bytes: it has room, and is not claimed. */
bool span_queue_claim(struct span_queue *queue, uint64_t memory);
/* Scans spans, and ends the claim. */
void span_queue_fill(struct span_queue *queue, struct scanner *scanner);
/* Returns when it is not claimed. */
void span_queue_wait(struct span_queue *queue);
/* It is not claimed. False if it is empty. */
bool span_queue_take(struct span_queue *queue, struct record_span *span);
void span_queue_free(struct span_queue *queue);
