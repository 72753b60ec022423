#include "unit.h"

#include "symbol/ranges.h"

static const struct range *innermost(const range_list *ranges, uint64_t address)
{
	const struct range *best = NULL;

	array_for (range, ranges)
		if (range->start <= address && address < range->end &&
		    (!best ||
		     (COMPARE(range->start, best->start) ?: COMPARE(range->item, best->item)) > 0))
			best = range;
	return best;
}

/* Starts differ only in the bits of the mask, so a narrow one gives many ties. */
static void check_random_ranges(size_t count, uint64_t mask, bool items_rise, uint64_t *seed)
{
	range_list ranges = { 0 };

	for (size_t i = 0; i < count; i++) {
		uint64_t start = random_next(seed) & mask;

		require(ranges_add(&ranges, start, start + random_below(seed, 64),
				   items_rise ? i : count - i));
	}
	const struct range *items = ranges.items;
	size_t item_sum = 0;

	ranges_sort(&ranges);
	ranges_index(&ranges);
	assert_ptr_equal(ranges.items, items);
	array_for (range, &ranges)
		item_sum += range->item + items_rise;
	assert_int_equal(item_sum, count * (count + 1) / 2);
	for (int i = 0; i < 200; i++) {
		uint64_t address = items[random_below(seed, count)].start + random_below(seed, 80);

		assert_ptr_equal(ranges_find(&ranges, address), innermost(&ranges, address));
	}
	ranges_free(&ranges);
}

TEST(the_innermost_range_is_found_in_tables_of_any_size_and_spread)
{
	static const uint64_t masks[] = { 0, 0xff, 0xffff0, 0x7000000fff000ff0, INT64_MAX };
	uint64_t seed = 1;

	for (size_t count = 1; count < 10000; count *= 8)
		for (size_t i = 0; i < 2 * ARRAY_SIZE(masks); i++)
			check_random_ranges(count, masks[i / 2], i % 2, &seed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_innermost_range_is_found_in_tables_of_any_size_and_spread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
