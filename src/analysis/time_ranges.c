#include "analysis/time_ranges.h"

#include <ctype.h>

/* Each take_* moves *at past what it read, and is false if the text there is something else. */

static bool take_char(const char **at, char wanted)
{
	return **at == wanted && ++*at;
}

/* A decimal number, in billionths. A double could not hold a time of day to the nanosecond. */
static bool take_billionths(const char **at, uint64_t *value)
{
	const char *start = *at;
	uint64_t whole = 0, fraction = 0;

	for (; isdigit((unsigned char)**at) && whole < UINT64_MAX / NS_PER_SECOND; ++*at)
		whole = whole * 10 + (**at - '0');
	if (take_char(at, '.'))
		for (uint64_t unit = NS_PER_SECOND / 10; isdigit((unsigned char)**at) && unit;
		     ++*at, unit /= 10)
			fraction += unit * (**at - '0');
	*value = whole * NS_PER_SECOND + fraction;
	return *at > start && whole < UINT64_MAX / NS_PER_SECOND;
}

static bool ends_number(const char *at)
{
	return !*at || *at == ',' || *at == ' ';
}

static bool take_seconds_range(const char **at, struct time_range *range)
{
	*range = (struct time_range){ 0, UINT64_MAX };
	if (!ends_number(*at) && !take_billionths(at, &range->first))
		return false;
	if (take_char(at, ',') && !ends_number(*at) && !take_billionths(at, &range->last))
		return false;
	/* To perf, a stop of zero is no stop. */
	range->last = range->last ?: UINT64_MAX;
	return range->first <= range->last && (!**at || **at == ' ');
}

#define WHOLE (100 * NS_PER_SECOND)

static bool take_percent(const char **at, uint64_t *share)
{
	return take_billionths(at, share) && take_char(at, '%') && *share <= WHOLE;
}

static uint64_t time_at_share(struct time_range span, uint64_t share)
{
	return span.first + (uint64_t)((__uint128_t)(span.last - span.first) * share / WHOLE);
}

static bool take_percent_range(const char **at, struct time_range span, struct time_range *range)
{
	uint64_t from = 0, to, slice;

	if (!take_percent(at, &to))
		return false;
	if (take_char(at, '-')) {
		from = to;
		if (!take_percent(at, &to))
			return false;
	} else if (take_char(at, '/')) {
		if (!take_billionths(at, &slice) || !slice || slice % NS_PER_SECOND || !to ||
		    slice / NS_PER_SECOND > WHOLE / to)
			return false;
		from = to * (slice / NS_PER_SECOND - 1);
		to += from;
	}
	range->first = time_at_share(span, from);
	range->last = time_at_share(span, to);
	/* Neighbouring slices share no sample. */
	range->last -= to < WHOLE && range->last > range->first;
	return from < to && (!**at || (take_char(at, ',') && **at));
}

static int compare_ranges(const void *a, const void *b)
{
	return COMPARE(((const struct time_range *)a)->first,
		       ((const struct time_range *)b)->first);
}

static void merge_overlaps(struct time_ranges *ranges)
{
	struct time_range *items = ranges->list.items;
	size_t kept = 0;

	array_sort(&ranges->list, compare_ranges);
	for (size_t i = 0; i < ranges->list.count; i++)
		if (kept && items[i].first <= items[kept - 1].last)
			items[kept - 1].last = MAX(items[kept - 1].last, items[i].last);
		else
			items[kept++] = items[i];
	ranges->list.count = kept;
}

bool time_ranges_parse(struct time_ranges *ranges, const char *text, struct time_range span,
		       struct reel_error *err)
{
	bool in_percent = time_ranges_need_span(text);
	struct time_range range;

	ranges->list.count = 0;
	for (const char *at = text; *(at += strspn(at, " "));) {
		if (in_percent ? !take_percent_range(&at, span, &range)
			       : !take_seconds_range(&at, &range)) {
			fail(err, REEL_INVALID, "--time: '%s' is not a time range", text);
			return advise(err,
				      "give START,STOP in seconds as 'script' prints them, or "
				      "percentages of the recording such as 10%%/2 or 0%%-25%%");
		}
		if (!array_push(&ranges->list, range))
			return fail_no_memory(err);
	}
	merge_overlaps(ranges);
	return true;
}

bool time_ranges_meet(const struct time_ranges *ranges, struct time_range span)
{
	array_for (range, &ranges->list)
		if (MAX(span.first, range->first) <= MIN(span.last, range->last))
			return true;
	return !ranges->list.count;
}

uint64_t time_ranges_overlap(const struct time_ranges *ranges, uint64_t start, uint64_t end)
{
	uint64_t total = 0;

	if (!ranges->list.count)
		return end > start ? end - start : 0;
	array_for (range, &ranges->list) {
		uint64_t from = MAX(start, range->first), to = MIN(end, range->last);

		total += to > from ? to - from : 0;
	}
	return total;
}
