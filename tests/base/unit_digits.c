#include "base/digits.h"

#include <inttypes.h>

#include "unit.h"

static void check_against_printf(uint64_t value)
{
	SCOPED_BUFFER ours = { 0 };
	SCOPED_BUFFER theirs = { 0 };

	put_decimal(&ours, value);
	put_u8(&ours, ' ');
	put_signed(&ours, value);
	put_u8(&ours, ' ');
	put_hex(&ours, value);
	put_u8(&ours, ' ');
	put_hex_digits(&ours, value, 16);
	put_format(&theirs, "%" PRIu64 " %" PRId64 " %" PRIx64 " %016" PRIx64, value,
		   (int64_t)value, value, value);
	assert_string_equal(buffer_string(&ours), buffer_string(&theirs));
}

TEST(numbers_are_written_as_printf_writes_them)
{
	uint64_t seed = 1;

	for (uint64_t power = 1, i = 0; i < 20; i++, power *= 10) {
		check_against_printf(power - 1);
		check_against_printf(power);
	}
	for (unsigned bit = 0; bit < 64; bit++) {
		check_against_printf(UINT64_C(1) << bit);
		check_against_printf(UINT64_MAX >> bit);
	}
	for (uint64_t four_digits = 0; four_digits < 10000; four_digits++)
		check_against_printf(four_digits * 10001);
	for (unsigned i = 0; i < 20000; i++)
		check_against_printf(random_next(&seed) >> i % 64);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_are_written_as_printf_writes_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
