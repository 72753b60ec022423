#include "capture/stage/stack_trim.h"

#include "format/sample.h"

/* Returns the size written, or 0 if the record has nothing to trim. */
static size_t copy_trimmed(const struct record_layout *layout, struct record record, uint8_t *to)
{
	struct sample sample;

	if (record.type != RECORD_SAMPLE)
		return 0;
	record.event = record_layout_event_of(layout, &record);
	if (!layout->plan->events.items[record.event->index].unwinds_live ||
	    !sample_decode(&record, &sample))
		return 0;
	/* One spare word still tells the unwinder that the kernel stopped short of the size. */
	uint64_t capacity = align_up(sample.stack_size, 8) + 8;

	if (capacity >= sample.stack_capacity)
		return 0;
	size_t stack_at = sample.stack - record.bytes;
	size_t rest = record.size - stack_at - sample.stack_capacity;
	size_t size = stack_at + capacity + rest;

	memcpy(to, record.bytes, stack_at + capacity);
	memcpy(to + stack_at + capacity, sample.stack + sample.stack_capacity, rest);
	store_u64(to + stack_at - 8, capacity, false);
	store_u16(to + offsetof(struct perf_event_header, size), size, false);
	return size;
}

size_t ring_read_trimmed(struct ring *ring, const struct record_layout *layout, uint8_t *to,
			 size_t room)
{
	uint64_t position = ring->tail;
	size_t written = 0;

	/* An id that is still to be translated does not tell the sample's layout. */
	if (ring->counted_tid || layout->listed_ids.count)
		return ring_read(ring, to, room);
	while (position < ring->pass_head) {
		size_t start = position & (ring->size - 1);
		struct record record = record_at(ring->data + start);

		if (!record.size || record.size > room - written)
			break;
		bool wraps = start + record.size > ring->size;
		size_t size = wraps ? 0 : copy_trimmed(layout, record, to + written);

		if (!size)
			ring_copy(ring, position, record.size, to + written);
		written += size ?: record.size;
		position += record.size;
	}
	ring_consume(ring, position - ring->tail);
	return written;
}
