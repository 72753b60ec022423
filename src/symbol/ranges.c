#include "symbol/ranges.h"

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

void ranges_sort(range_list *ranges)
{
	uint64_t reach = 0;

	if (!is_sorted(ranges))
		array_sort(ranges, compare_ranges);
	array_for (range, ranges) {
		reach = MAX(reach, range->end);
		range->reach = reach;
	}
}

const struct range *ranges_find(const range_list *ranges, uint64_t address)
{
	size_t low = 0, high = ranges->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ranges->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	while (low-- > 0 && ranges->items[low].reach > address)
		if (ranges->items[low].end > address)
			return &ranges->items[low];
	return NULL;
}
