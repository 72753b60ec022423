/* Parses and formats wall-clock times, which are nanoseconds since 1970. */
#pragma once

#include "base/buffer.h"
#include "base/wall_span.h"

/* Parses a time as journalctl does, or RFC 3339. It is local unless it names a zone, and relative
 * times count from `now`. The result is never 0, which would leave a span's end open. */
bool parse_wall_time(const char *text, uint64_t now, uint64_t *time, struct reel_error *err);

struct wall_time_text {
	char text[112];
};

/* Formats a local time that parse_wall_time accepts: "2026-12-25 14:03:10.250 CET". It has
 * milliseconds, unless they are 0. */
struct wall_time_text describe_wall_time(uint64_t time);
/* Formats "from A to B", "since A" or "before B". At least one end must be set. */
struct wall_time_text describe_wall_span(struct wall_span span);
/* Formats "from A to B" for a span that has the whole extent in it. */
struct wall_time_text describe_wall_extent(struct wall_extent extent);
/* Appends a local time as perf shows it: "2026-12-25 14:03:10.250000". */
void put_time_of_day(struct buffer *out, uint64_t time, bool in_nanoseconds);
