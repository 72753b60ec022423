#include "capture/auxtrace/area.h"

#include "format/encode.h"

static uint64_t head_of(const struct aux_area *area)
{
	return __atomic_load_n(&area->header->aux_head, __ATOMIC_ACQUIRE);
}

static void copy_before(const struct aux_area *area, uint64_t end, size_t size, uint8_t *to)
{
	size_t start = (end - size) & (area->size - 1), before_end = MIN(size, area->size - start);

	memcpy(to, area->data + start, before_end);
	memcpy(to + before_end, area->data, size - before_end);
}

/* Appends an AUXTRACE record for the `size` bytes that end at area->position. */
static void put_trace(const struct aux_area *area, uint64_t size, uint64_t reference,
		      struct buffer *out)
{
	assert(__builtin_popcountll(area->size) == 1 && area->unit && size <= area->size);
	size -= size % area->unit;
	if (!size)
		return;
	size_t start = record_begin(out, RECORD_AUXTRACE, 0);
	put_u64(out, align_up(size, 8));
	put_u64(out, area->position - size);
	put_u64(out, reference);
	put_u32(out, area->index);
	put_u32(out, area->tid);
	put_u32(out, area->cpu);
	put_u32(out, 0);
	record_end(out, start);

	uint8_t *payload = buffer_extend(out, size);
	if (payload)
		copy_before(area, area->position, size, payload);
	put_repeated(out, 0, align_up(size, 8) - size);
}

void aux_area_drain(struct aux_area *area, uint64_t reference, struct buffer *out)
{
	uint64_t tail = area->position;

	area->position = head_of(area);
	put_trace(area, MIN(area->position - tail, area->size), reference, out);
	__atomic_store_n(&area->header->aux_tail, area->position, __ATOMIC_RELEASE);
}

static size_t wrap_check_size(const struct aux_area *area)
{
	return MIN(sizeof area->wrap_check, area->size);
}

/* Compares the saved bytes, initially the zeros at the area's end, with the area. The bytes that
 * the head has advanced over differ in any case, so they are skipped. */
static bool has_wrapped(const struct aux_area *area, uint64_t advance)
{
	size_t size = MIN(wrap_check_size(area), area->size - advance);
	uint8_t now[AUX_WRAP_CHECK_SIZE];

	copy_before(area, area->position, size, now);
	return memcmp(now, area->wrap_check + wrap_check_size(area) - size, size) != 0;
}

/* Some drivers keep aux_head as a running byte count, and others as an offset in the area. */
static uint64_t written_since_last(const struct aux_area *area, uint64_t head)
{
	uint64_t advance = (head - area->last_head) & (area->size - 1);

	if (head > area->size && head >= area->last_head)
		return head - area->last_head;
	return advance + (has_wrapped(area, advance) ? area->size : 0);
}

void aux_area_snapshot(struct aux_area *area, uint64_t max, uint64_t reference, struct buffer *out)
{
	uint64_t head = head_of(area), written = written_since_last(area, head);

	area->last_head = head;
	area->position += written;
	copy_before(area, area->position, wrap_check_size(area), area->wrap_check);
	put_trace(area, MIN(written, MIN(max, area->size)), reference, out);
}
