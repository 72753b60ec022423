#include "format/wall_clock.h"

#include <stdio.h>

enum { CLOCK_DATA_VERSION = 1, ANCHOR_SIZE = 16 };

/* It starts what we append to perf's CLOCK_DATA. */
static const char magic[8] = { 'P', 'E', 'R', 'F', 'R', 'E', 'E', 'L' };

struct boot_id_text describe_boot_id(const struct boot_id *boot)
{
	struct boot_id_text id;
	char *at = id.text;

	for (size_t i = 0; i < sizeof boot->bytes; i++)
		at += sprintf(at, i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x",
			      boot->bytes[i]);
	return id;
}

bool wall_clock_add(struct wall_clock *clock, struct clock_anchor anchor)
{
	/* No clock gets that far, and differences must fit in 63 bits. */
	if ((anchor.time | anchor.wall) > INT64_MAX ||
	    (clock->anchors.count && anchor.time <= wall_clock_last_time(clock)))
		return true;
	return array_push(&clock->anchors, anchor);
}

bool wall_clock_add_all(struct wall_clock *clock, const struct wall_clock *more)
{
	array_for (anchor, &more->anchors)
		if (!wall_clock_add(clock, *anchor))
			return false;
	return true;
}

bool wall_clock_take_anchors(struct wall_clock *clock, struct cursor bytes)
{
	while (cursor_left(&bytes) >= ANCHOR_SIZE) {
		struct clock_anchor anchor = { .time = take_u64(&bytes) };

		anchor.wall = take_u64(&bytes);
		if (!wall_clock_add(clock, anchor))
			return false;
	}
	return true;
}

bool wall_clock_take_feature(struct wall_clock *clock, struct cursor bytes)
{
	uint32_t version = take_u32(&bytes), id = take_u32(&bytes);
	struct clock_anchor reference = { .wall = take_u64(&bytes) };

	reference.time = take_u64(&bytes);
	if (bytes.failed || version != CLOCK_DATA_VERSION)
		return true;
	clock->id = id;
	const uint8_t *ours = take_bytes(&bytes, sizeof magic + sizeof clock->boot);

	if (!ours || memcmp(ours, magic, sizeof magic) != 0)
		return wall_clock_add(clock, reference);
	clock->is_ours = true;
	memcpy(&clock->boot, ours + sizeof magic, sizeof clock->boot);
	return wall_clock_take_anchors(clock, bytes);
}

/* The wall clock cannot stand still or run at twice the rate, so then it was set: at `to`. */
static struct wall_segment segment_between(struct clock_anchor from, struct clock_anchor to)
{
	int64_t elapsed = to.time - from.time;
	__int128 gained = (__int128)to.wall - from.wall - elapsed;
	bool is_step = gained <= -elapsed || gained >= elapsed;

	return (struct wall_segment){
		.first = from.time,
		.last = to.time - 1,
		.anchor = from,
		.drift = is_step ? 0 : gained * ((__int128)1 << DRIFT_BITS) / elapsed,
	};
}

/* How far the line would pass from this anchor without it. */
static uint64_t error_without(const struct clock_anchor *anchor)
{
	struct wall_segment shortcut = segment_between(anchor[-1], anchor[1]);
	uint64_t wall = wall_segment_convert(&shortcut, anchor->time);

	return MAX(wall, anchor->wall) - MIN(wall, anchor->wall);
}

/* Each pass removes the anchors whose loss costs no more than a bound, which doubles. It never
 * removes two neighbours, because each one's cost assumes that the other stays. */
void wall_clock_thin(struct wall_clock *clock)
{
	struct clock_anchor *anchors = clock->anchors.items;

	for (uint64_t bound = 1; clock->anchors.count > MAX_STORED_ANCHORS; bound = bound * 2 + 1) {
		size_t count = clock->anchors.count, kept = 1;

		for (size_t i = 1; i < count; i++) {
			if (i + 1 < count && clock->anchors.count > MAX_STORED_ANCHORS &&
			    error_without(&anchors[i]) <= bound) {
				clock->anchors.count--;
				i++;
			}
			anchors[kept++] = anchors[i];
		}
	}
}

void wall_clock_free(struct wall_clock *clock)
{
	array_free(&clock->anchors);
}

void put_anchors(struct buffer *b, const struct wall_clock *clock, size_t first)
{
	for (size_t i = first; i < clock->anchors.count; i++) {
		put_u64(b, clock->anchors.items[i].time);
		put_u64(b, clock->anchors.items[i].wall);
	}
}

void put_clock_data(struct buffer *b, const struct wall_clock *clock, uint64_t time)
{
	put_u32(b, CLOCK_DATA_VERSION);
	put_u32(b, clock->id);
	put_u64(b, wall_clock_convert(clock, time));
	put_u64(b, time);
	put_bytes(b, magic, sizeof magic);
	put_bytes(b, &clock->boot, sizeof clock->boot);
	put_anchors(b, clock, 0);
}

/* A segment that converts every time to 0: its drift cancels the time that has elapsed. */
static struct wall_segment unknown_segment(uint64_t first, uint64_t last)
{
	return (struct wall_segment){ first, last, .drift = -((int64_t)1 << DRIFT_BITS) };
}

/* Before the first anchor and after the last, the two clocks run at the same rate. */
static struct wall_segment segment_at(const struct wall_clock *clock, uint64_t time)
{
	const struct clock_anchor *anchors = clock->anchors.items;
	size_t count = clock->anchors.count, next = 0;

	for (size_t end = count; next < end;) {
		size_t middle = next + (end - next) / 2;

		if (anchors[middle].time <= time)
			next = middle + 1;
		else
			end = middle;
	}
	if (next == count)
		return (struct wall_segment){ anchors[next - 1].time, INT64_MAX,
					      anchors[next - 1] };
	return next ? segment_between(anchors[next - 1], anchors[next])
		    : (struct wall_segment){ 0, anchors->time - 1, *anchors };
}

struct wall_segment wall_clock_segment(const struct wall_clock *clock, uint64_t time)
{
	const struct clock_anchor *first = clock->anchors.items;

	if (!clock->anchors.count)
		return unknown_segment(0, UINT64_MAX);
	if (time > INT64_MAX)
		return unknown_segment((uint64_t)INT64_MAX + 1, UINT64_MAX);
	uint64_t earliest = first->time > first->wall ? first->time - first->wall : 1;

	if (time < earliest)
		return unknown_segment(0, earliest - 1);
	struct wall_segment segment = segment_at(clock, time);

	segment.first = MAX(segment.first, earliest);
	return segment;
}

bool wall_segment_find(const struct wall_segment *segment, uint64_t wall, uint64_t *time)
{
	uint64_t low = segment->first, high = segment->last;

	if (wall_segment_convert(segment, high) < wall)
		return false;
	if (wall_segment_convert(segment, low) >= wall)
		high = low;
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (wall_segment_convert(segment, middle) < wall)
			low = middle + 1;
		else
			high = middle;
	}
	*time = low;
	return true;
}

uint64_t wall_clock_convert(const struct wall_clock *clock, uint64_t time)
{
	struct wall_segment segment = wall_clock_segment(clock, time);

	return wall_segment_convert(&segment, time);
}

struct wall_extent wall_clock_extent(const struct wall_clock *clock, uint64_t first, uint64_t last)
{
	struct wall_extent extent = { 0 };

	for (uint64_t time = first; time <= last;) {
		struct wall_segment segment = wall_clock_segment(clock, time);

		wall_extent_add(&extent,
				(struct wall_extent){
					wall_segment_convert(&segment, time),
					wall_segment_convert(&segment, MIN(segment.last, last)) });
		if (!(time = segment.last + 1))
			break;
	}
	return extent;
}
