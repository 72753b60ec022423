#include "stream/read/span_queue.h"

static uint64_t memory_of(const struct record_span *span)
{
	return sizeof *span + span->size;
}

void span_queue_fill(struct span_queue *q, struct scanner *scanner, uint64_t memory)
{
	if (q->taken > q->spans.count / 2) {
		q->spans.count -= q->taken;
		memmove(q->spans.items, q->spans.items + q->taken,
			q->spans.count * sizeof *q->spans.items);
		q->taken = 0;
	}
	while (q->memory + READ_BLOCK_SIZE <= memory &&
	       array_reserve(&q->spans, q->spans.count + 1) &&
	       scanner_next(scanner, &q->spans.items[q->spans.count]))
		q->memory += memory_of(&q->spans.items[q->spans.count++]);
}

bool span_queue_take(struct span_queue *q, struct record_span *span)
{
	if (q->taken == q->spans.count)
		return false;
	*span = q->spans.items[q->taken++];
	q->memory -= memory_of(span);
	return true;
}

void span_queue_free(struct span_queue *q)
{
	while (q->taken < q->spans.count)
		block_put(q->spans.items[q->taken++].block);
	array_free(&q->spans);
}
