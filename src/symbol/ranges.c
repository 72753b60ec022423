#include "symbol/ranges.h"

#include "base/system.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS, MIN_RADIX_SORT = 1024 };
enum { MIN_DIRECTORY_RANGES = 256 };

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->item, b->item);
}

static bool is_sorted(const range_list *ranges)
{
	for (size_t i = 1; i < ranges->count; i++)
		if (compare_ranges(&ranges->items[i - 1], &ranges->items[i]) > 0)
			return false;
	return true;
}

static void sort_by_digit(const struct range *from, struct range *to, size_t count, unsigned shift)
{
	size_t next[DIGITS + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		next[(from[i].start >> shift) % DIGITS + 1]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		next[digit] += next[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[next[(from[i].start >> shift) % DIGITS]++] = from[i];
}

/* An LSD radix sort, because every worker may be waiting for a large table. It is stable, and does
 * nothing if memory runs out. */
static void sort_by_start(range_list *ranges)
{
	SCOPED_FREE struct range *scratch = malloc(ranges->count * sizeof *scratch);
	struct range *sorted = ranges->items;
	uint64_t varying = 0;

	if (scratch)
		prefault(scratch, ranges->count * sizeof *scratch);
	array_for (range, ranges)
		varying |= range->start ^ ranges->items[0].start;
	while (scratch && varying) {
		unsigned shift = __builtin_ctzll(varying);
		struct range *to = sorted == scratch ? ranges->items : scratch;

		sort_by_digit(sorted, to, ranges->count, shift);
		sorted = to;
		varying &= ~((uint64_t)(DIGITS - 1) << shift);
	}
	if (sorted == scratch)
		memcpy(ranges->items, scratch, ranges->count * sizeof *scratch);
}

void ranges_sort(range_list *ranges)
{
	if (!is_sorted(ranges)) {
		if (ranges->count >= MIN_RADIX_SORT)
			sort_by_start(ranges);
		if (!is_sorted(ranges))
			array_sort(ranges, compare_ranges);
	}
}

/* It saves most of a search's cache misses. Without it, a search covers the whole list. */
static void make_directory(range_list *ranges)
{
	free(MOVE(ranges->directory));
	if (ranges->count < MIN_DIRECTORY_RANGES || ranges->count > UINT32_MAX)
		return;
	uint64_t base = ranges->items[0].start,
		 span = ranges->items[ranges->count - 1].start - base;

	for (ranges->shift = 0; span >> ranges->shift >= ranges->count;)
		ranges->shift++;
	ranges->stretches = (span >> ranges->shift) + 1;
	if (!(ranges->directory = calloc(ranges->stretches + 1, sizeof *ranges->directory)))
		return;
	array_for (range, ranges)
		ranges->directory[((range->start - base) >> ranges->shift) + 1]++;
	for (size_t i = 1; i <= ranges->stretches; i++)
		ranges->directory[i] += ranges->directory[i - 1];
}

void ranges_index(range_list *ranges)
{
	uint64_t max_end = 0;

	array_for (range, ranges) {
		max_end = MAX(max_end, range->end);
		range->max_end = max_end;
	}
	make_directory(ranges);
}

void ranges_free(range_list *ranges)
{
	free(MOVE(ranges->directory));
	array_free(ranges);
}

static const uint32_t *directory_entry(const range_list *ranges, uint64_t address)
{
	return &ranges->directory[MIN((address - ranges->items[0].start) >> ranges->shift,
				      ranges->stretches - 1)];
}

const struct range *ranges_prefetch(const range_list *ranges, uint64_t address,
				    enum prefetch_step step)
{
	if (step == PREFETCH_ITEM)
		return ranges_find(ranges, address);
	if (!ranges->directory)
		return NULL;
	const uint32_t *entry = directory_entry(ranges, address);

	if (step == PREFETCH_DIRECTORY) {
		__builtin_prefetch(entry);
	} else {
		__builtin_prefetch(&ranges->items[entry[0] - !!entry[0]]);
		__builtin_prefetch(&ranges->items[(entry[0] + entry[1]) / 2]);
	}
	return NULL;
}

const struct range *ranges_find(const range_list *ranges, uint64_t address)
{
	size_t low = 0, left = ranges->count;

	if (ranges->directory && address >= ranges->items[0].start) {
		const uint32_t *entry = directory_entry(ranges, address);

		low = entry[0];
		left = entry[1] - low;
	}
	/* With no branch to mispredict, both of the next probes can be fetched meanwhile. */
	for (; left; left /= 2) {
		const struct range *middle = &ranges->items[low + left / 2];

		__builtin_prefetch(middle - left / 4);
		__builtin_prefetch(middle + left / 4);
		low += (left - left / 2) & -(size_t)(middle->start <= address);
	}
	while (low-- > 0 && ranges->items[low].max_end > address)
		if (ranges->items[low].end > address)
			return &ranges->items[low];
	return NULL;
}
