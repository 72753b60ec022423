#include "capture/stage/stack_trim.h"

#include "format/sample.h"

enum { PREFETCHED_HEAD = 1536 };

/* Each of these returns the size written, or 0 if it cannot make the record smaller. The record may
 * be at `to` already. */

static size_t copy_unwound(struct ring_unwinder *unwinder, const struct record *record,
			   const struct sample *sample, const struct planned_event *event,
			   uint8_t *to)
{
	struct buffer *unwound = &unwinder->scratch;

	unwound->size = 0;
	enum stack_end end = unwind_in_ring(unwound, record, sample, &unwinder->live, event);

	if (end == STACK_END_COUNT || unwound->failed || unwound->size > record->size)
		return 0;
	memcpy(to, unwound->data, unwound->size);
	store_u16(to + offsetof(struct perf_event_header, misc), record->misc | MISC_UNWOUND,
		  false);
	unwinder->truncated_stacks += end != STACK_COMPLETE;
	return unwound->size;
}

static size_t copy_used_part(const struct record *record, const struct sample *sample, uint8_t *to)
{
	/* One spare word still tells the unwinder that the kernel stopped short of the size. */
	uint64_t capacity = align_up(sample->stack_size, 8) + 8;

	if (capacity >= sample->stack_capacity)
		return 0;
	size_t stack_at = sample->stack - record->bytes;
	size_t rest = record->size - stack_at - sample->stack_capacity;
	size_t size = stack_at + capacity + rest;

	memmove(to, record->bytes, stack_at + capacity);
	memmove(to + stack_at + capacity, sample->stack + sample->stack_capacity, rest);
	store_u64(to + stack_at - 8, capacity, false);
	store_u16(to + offsetof(struct perf_event_header, size), size, false);
	return size;
}

static size_t copy_trimmed(const struct record_layout *layout, struct ring_unwinder *unwinder,
			   struct record *record, uint8_t *to)
{
	struct sample sample;

	if (record->type != RECORD_SAMPLE)
		return 0;
	record->event = record_layout_event_of(layout, record);
	const struct planned_event *event = &layout->plan->events.items[record->event->index];

	if (!event->unwinds_live || !sample_decode(record, &sample) || !sample.stack_capacity)
		return 0;
	return (unwinder ? copy_unwound(unwinder, record, &sample, event, to) : 0)
		       ?: copy_used_part(record, &sample, to);
}

static ALWAYS_INLINE void prefetch_in_ring(const struct ring *ring, uint64_t position)
{
	__builtin_prefetch(ring->data + (position & (ring->size - 1)));
}

/* The kernel wrote them long ago. They are likely to be as large as the last, and to end in their
 * dyn_size. The second is touched only to have its pages' translations loaded in time. */
static ALWAYS_INLINE void prefetch_next(const struct ring *ring, uint64_t position, size_t size)
{
	for (size_t at = 0; at < MIN(size, PREFETCHED_HEAD); at += 64)
		prefetch_in_ring(ring, position + at);
	prefetch_in_ring(ring, position + 2 * size - 8);
	prefetch_in_ring(ring, position + 2 * size);
}

size_t ring_read_trimmed(struct ring *ring, const struct record_layout *layout,
			 struct ring_unwinder *unwinder, uint8_t *to, size_t room)
{
	uint64_t position = ring->tail;
	size_t written = 0;

	/* An id that is still to be translated does not tell the sample's layout. */
	if (ring->counted_tid || layout->listed_ids.count)
		return ring_read(ring, to, room);
	unwinder->recent = (struct recent_regions){ 0 };
	/* A reader that has fallen behind leaves the unwinding to the workers. */
	if (ring->pass_head - position > ring->size / 2)
		unwinder = NULL;
	while (position < ring->pass_head) {
		size_t start = position & (ring->size - 1);
		struct record record = record_at(ring->data + start);

		if (!record.size || record.size > room - written)
			break;
		prefetch_next(ring, position + record.size, record.size);
		if (unlikely(start + record.size > ring->size)) {
			ring_copy(ring, position, record.size, to + written);
			record.bytes = to + written;
		}
		size_t size = copy_trimmed(layout, unwinder, &record, to + written);

		if (!size)
			memmove(to + written, record.bytes, record.size);
		written += size ?: record.size;
		position += record.size;
	}
	ring_consume(ring, position - ring->tail);
	return written;
}
