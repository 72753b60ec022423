#include "capture/stage/stack_trim.h"

#include "format/sample.h"

enum { PREFETCHED_HEAD = 1536 };

/* Returns the capacity that the copy now has, or 0 if there is nothing to trim. */
static size_t copy_used_part(uint8_t *to, const struct sample *sample)
{
	/* One spare word still tells the unwinder that the kernel stopped short of the size. */
	uint64_t capacity = align_up(sample->stack_size, 8) + 8;

	if (capacity >= sample->stack_capacity)
		return 0;
	memcpy(to, sample->stack, capacity);
	return capacity;
}

/* Returns the size written, or 0 if the record has nothing to trim. */
static size_t copy_trimmed(const struct record_layout *layout, const struct live_context *live,
			   struct record *record, uint8_t *to)
{
	struct sample sample;

	if (record->type != RECORD_SAMPLE)
		return 0;
	record->event = record_layout_event_of(layout, record);
	if (!layout->plan->events.items[record->event->index].unwinds_live ||
	    !sample_decode(record, &sample) || !sample.stack_capacity)
		return 0;
	size_t stack_at = sample.stack - record->bytes;
	size_t unwound = live ? unwind_in_ring(to + stack_at, record, &sample, live) : 0;
	size_t capacity = unwound ?: copy_used_part(to + stack_at, &sample);
	size_t rest = record->size - stack_at - sample.stack_capacity;
	size_t size = stack_at + capacity + rest;

	if (!capacity)
		return 0;
	memcpy(to, record->bytes, stack_at);
	memcpy(to + stack_at + capacity, sample.stack + sample.stack_capacity, rest);
	store_u64(to + stack_at - 8, capacity, false);
	store_u64(to + stack_at + capacity, unwound ?: sample.stack_size, false);
	store_u16(to + offsetof(struct perf_event_header, misc), record->misc, false);
	store_u16(to + offsetof(struct perf_event_header, size), size, false);
	return size;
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
			 const struct live_context *live, uint8_t *to, size_t room)
{
	uint64_t position = ring->tail;
	size_t written = 0;

	/* An id that is still to be translated does not tell the sample's layout. */
	if (ring->counted_tid || layout->listed_ids.count)
		return ring_read(ring, to, room);
	/* A reader that has fallen behind leaves the unwinding to the workers. */
	if (ring->pass_head - position > ring->size / 2)
		live = NULL;
	while (position < ring->pass_head) {
		size_t start = position & (ring->size - 1);
		struct record record = record_at(ring->data + start);

		if (!record.size || record.size > room - written)
			break;
		prefetch_next(ring, position + record.size, record.size);
		bool wraps = start + record.size > ring->size;
		size_t size = wraps ? 0 : copy_trimmed(layout, live, &record, to + written);

		if (!size)
			ring_copy(ring, position, record.size, to + written);
		written += size ?: record.size;
		position += record.size;
	}
	ring_consume(ring, position - ring->tail);
	return written;
}
