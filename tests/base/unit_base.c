#include "unit.h"

#include "base/buffer.h"
#include "base/intern.h"
#include "base/json.h"
#include "base/map.h"
#include "base/pipeline.h"
#include "base/units.h"

TEST(a_cursor_stays_failed_after_reading_past_the_end)
{
	struct cursor c = cursor_over("\1\2\3\4\5", 5, true);

	assert_int_equal(take_u32(&c), 0x01020304);
	assert_int_equal(take_u16(&c), 0);
	assert_int_equal(take_u8(&c), 0);
	assert_true(c.failed);
	assert_int_equal(c.at, 4);

	c = cursor_over("12345678", 8, false);
	assert_null(take_array(&c, UINT64_C(1) << 61, 8));
}

TEST(a_map_agrees_with_a_plain_array)
{
	enum { KEYS = 300 };
	uint64_t expected[KEYS] = { 0 }, seed = 1;
	struct map map = { 0 };

	for (int step = 1; step < 100000; step++) {
		uint64_t key = random_below(&seed, KEYS);
		union map_value *value = map_find(&map, key);

		assert_int_equal(value ? value->number : 0, expected[key]);
		expected[key] = random_below(&seed, 2) * step;
		if (expected[key])
			map_insert(&map, key)->number = step;
		else
			map_remove(&map, key);
	}
	map_for (entry, &map)
		expected[entry->key] -= entry->value.number;
	assert_memory_equal(expected, (uint64_t[KEYS]){ 0 }, sizeof expected);
	map_free(&map);
}

TEST(interning_numbers_distinct_strings_in_order)
{
	static const char zeros[1000];
	struct intern table = { 0 };

	for (size_t size = 0; size < 2 * sizeof zeros; size++)
		assert_int_equal(intern_add(&table, zeros, size % sizeof zeros),
				 size % sizeof zeros);
	assert_int_equal(intern_find(&table, "x", 1), INTERN_NONE);
	intern_free(&table);
}

TEST(escaping_leaves_no_control_character_or_invalid_utf8)
{
	static const char name[] = "a\n\"\\\xff\xc3\xa9\xc2\x9b\xed\xa0\x80";
	SCOPED_BUFFER text = { 0 };
	SCOPED_BUFFER json = { 0 };

	put_printable(&text, name, strlen(name));
	assert_string_equal(buffer_string(&text),
			    "a\\x0a\"\\\\xff\xc3\xa9\\xc2\\x9b\\xed\\xa0\\x80");
	json_bytes(&(struct json){ .out = &json }, name, 9);
	assert_string_equal(buffer_string(&json), "\"a\\u000a\\\"\\\\\\\\xff\xc3\xa9\\u009b\"");
}

TEST(sizes_times_and_lists_parse_or_are_refused)
{
	struct reel_error err;
	int_list list = { 0 };
	uint64_t value;

	assert_true(parse_size("1.5m", &value, &err) && value == 3 * MIB / 2);
	assert_true(parse_duration("250ms", &value, &err) && value == 250 * NS_PER_MS);
	assert_false(parse_size("-1", &value, &err));
	assert_false(parse_size("99999999999T", &value, &err));
	assert_false(parse_duration("5", &value, &err));
	assert_false(parse_number("23", 1, 22, &value, &err));
	assert_true(parse_int_list("8,0-2,1", &list, &err));
	assert_int_equal(list.count, 4);
	assert_memory_equal(list.items, ((int[]){ 0, 1, 2, 8 }), 4 * sizeof(int));
	assert_false(parse_int_list("3-1", &list, &err));
	array_free(&list);
}

struct tally {
	uintptr_t delivered, released, failing_job;
};

static bool work_unevenly(void *context, UNUSED unsigned worker, void *job, struct reel_error *err)
{
	usleep((uintptr_t)job % 3 * 50);
	return (uintptr_t)job != ((struct tally *)context)->failing_job ||
	       fail(err, REEL_SYSTEM, "planned");
}

static bool expect_next(void *context, void *job, struct reel_error *err)
{
	return (uintptr_t)job == ++((struct tally *)context)->delivered ||
	       fail(err, REEL_SYSTEM, "out of order");
}

static void count_release(void *context, UNUSED void *job)
{
	((struct tally *)context)->released++;
}

TEST(a_pipeline_delivers_in_order_and_stops_at_a_failure)
{
	for (unsigned round = 0; round < 8; round++) {
		struct tally tally = { .failing_job = round % 2 * 100 };
		struct pipeline_options options = {
			.workers = round / 2,
			.context = &tally,
			.work = work_unevenly,
			.deliver = expect_next,
			.release = count_release,
		};
		struct reel_error err;
		struct pipeline *pipeline = pipeline_start(&options, &err);

		require_ok(pipeline, err);
		for (uintptr_t job = 1; job <= 200; job++)
			pipeline_submit(pipeline, (void *)job, &err);
		assert_int_equal(pipeline_drain(pipeline, &err), !tally.failing_job);
		pipeline_free(pipeline);
		assert_int_equal(tally.released, 200);
		if (tally.failing_job)
			assert_true(tally.delivered < 100 && strcmp(err.message, "planned") == 0);
		else
			assert_int_equal(tally.delivered, 200);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cursor_stays_failed_after_reading_past_the_end),
		cmocka_unit_test(a_map_agrees_with_a_plain_array),
		cmocka_unit_test(interning_numbers_distinct_strings_in_order),
		cmocka_unit_test(escaping_leaves_no_control_character_or_invalid_utf8),
		cmocka_unit_test(sizes_times_and_lists_parse_or_are_refused),
		cmocka_unit_test(a_pipeline_delivers_in_order_and_stops_at_a_failure),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
