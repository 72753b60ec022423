/* How the clock of a recording's records relates to the wall clock: a line through anchors. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/wall_span.h"

/* The id of perf's own clock, which has no CLOCK_* number. */
#define CLOCK_ID_PERF UINT32_MAX
/* This many anchors fit in one record. */
enum { MAX_STORED_ANCHORS = 4000 };

/* One instant, on the clock of the records and in nanoseconds since 1970. */
struct clock_anchor {
	uint64_t time, wall;
};

/* The kernel's random UUID for one boot. It is all zeros if unknown. */
struct boot_id {
	uint8_t bytes[16];
};

/* Zeroed means that there is no wall clock. Every time then converts to 0, as the time 0 and the
 * sentinel times always do. */
struct wall_clock {
	uint32_t id;  /* of the records' clock: a CLOCK_* number, or CLOCK_ID_PERF */
	bool is_ours; /* else it is perf's, with one anchor and no boot id */
	struct boot_id boot;
	ARRAY(struct clock_anchor) anchors; /* by time, with no time twice */
};

static inline bool boot_id_is_known(const struct boot_id *boot)
{
	return memcmp(boot, &(struct boot_id){ 0 }, sizeof *boot) != 0;
}

static inline uint64_t wall_clock_last_time(const struct wall_clock *clock)
{
	return clock->anchors.count ? clock->anchors.items[clock->anchors.count - 1].time : 0;
}

struct boot_id_text {
	char text[37];
};

/* Formats it as /proc/sys/kernel/random/boot_id does. */
struct boot_id_text describe_boot_id(const struct boot_id *boot);

/* These ignore any anchor that is not later than the clock's last. They return false when out of
 * memory. */
bool wall_clock_add(struct wall_clock *clock, struct clock_anchor anchor);
bool wall_clock_add_all(struct wall_clock *clock, const struct wall_clock *more);
/* Adds the body of an EXT_ANCHORS record. */
bool wall_clock_take_anchors(struct wall_clock *clock, struct cursor bytes);
/* Adds a CLOCK_DATA feature, ours or perf's. One of an unknown version adds nothing. */
bool wall_clock_take_feature(struct wall_clock *clock, struct cursor bytes);

/* Removes the anchors that matter least, until MAX_STORED_ANCHORS are left. */
void wall_clock_thin(struct wall_clock *clock);
void wall_clock_free(struct wall_clock *clock);

/* Appends the anchors from this index on. */
void put_anchors(struct buffer *b, const struct wall_clock *clock, size_t first);
/* Appends a CLOCK_DATA feature. perf reads only one instant of it, the one at `time`. */
void put_clock_data(struct buffer *b, const struct wall_clock *clock, uint64_t time);

enum { DRIFT_BITS = 62 };

/* A stretch of the records' clock in which the wall clock keeps one rate, and never goes back. */
struct wall_segment {
	uint64_t first, last; /* both inclusive */
	struct clock_anchor anchor;
	int64_t drift; /* how much faster the wall clock runs, as a fraction of 2^DRIFT_BITS */
};

struct wall_segment wall_clock_segment(const struct wall_clock *clock, uint64_t time);

static inline uint64_t wall_segment_convert(const struct wall_segment *segment, uint64_t time)
{
	int64_t elapsed = time - segment->anchor.time;

	return segment->anchor.wall + elapsed +
	       (uint64_t)((__int128)elapsed * segment->drift >> DRIFT_BITS);
}

/* Finds the first time of the segment at which the wall clock has reached `wall`. Returns false if
 * there is none. */
bool wall_segment_find(const struct wall_segment *segment, uint64_t wall, uint64_t *time);

uint64_t wall_clock_convert(const struct wall_clock *clock, uint64_t time);
/* The wall times of a stretch of the records' clock. The earliest and the latest are not at its
 * ends if the wall clock was set back. */
struct wall_extent wall_clock_extent(const struct wall_clock *clock, uint64_t first, uint64_t last);
