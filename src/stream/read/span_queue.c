#include "stream/read/span_queue.h"

static uint64_t memory_of(const struct record_span *span)
{
	return sizeof *span + span->size;
}

static bool has_room(const struct span_queue *q)
{
	return q->memory + READ_BLOCK_SIZE <= q->wanted_memory;
}

bool span_queue_claim(struct span_queue *q, uint64_t memory)
{
	GUARD(&q->lock);

	if (q->is_claimed)
		return false;
	q->wanted_memory = memory;
	return q->is_claimed = has_room(q);
}

void span_queue_wait(struct span_queue *q)
{
	GUARD(&q->lock);

	while (q->is_claimed)
		spin_cond_wait(&q->filled, &q->lock);
}

void span_queue_fill(struct span_queue *q, struct scanner *scanner)
{
	if (q->taken > q->spans.count / 2) {
		q->spans.count -= q->taken;
		memmove(q->spans.items, q->spans.items + q->taken,
			q->spans.count * sizeof *q->spans.items);
		q->taken = 0;
	}
	while (has_room(q) && array_reserve(&q->spans, q->spans.count + 1) &&
	       scanner_next(scanner, &q->spans.items[q->spans.count]))
		q->memory += memory_of(&q->spans.items[q->spans.count++]);
	GUARD(&q->lock);

	q->is_claimed = false;
	spin_cond_broadcast(&q->filled);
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
	span_queue_wait(q);
	while (q->taken < q->spans.count)
		block_put(q->spans.items[q->taken++].block);
	array_free(&q->spans);
}
