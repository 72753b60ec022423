/* The hex parser that kallsyms and JIT maps share. */
#include <ctype.h>

#include "symbol/scan.h"
#include "unit.h"

/* Covers every byte value at every position, on both the eight-digit and the one-digit path. */
TEST(hex_numbers_agree_with_strtoull)
{
	uint64_t seed = 1;

	for (size_t length = 1; length <= 17; length++) {
		for (size_t case_number = 0; case_number < length * 256; case_number++) {
			char text[20] = { 0 };
			size_t at = case_number / 256;
			uint8_t byte = case_number % 256;

			if (is_blank(byte) || (at == 1 && tolower(byte) == 'x'))
				continue;
			for (size_t i = 0; i < length; i++)
				text[i] = "0123456789abcdef"[random_below(&seed, 16)];
			text[at] = byte;
			text[length] = ' ';

			struct cursor c = cursor_over(text, length + 1, false);
			uint64_t number = take_hex(&c);
			assert_int_equal(c.failed, !isxdigit(byte) || length > 16);
			if (!c.failed)
				assert_int_equal(number, strtoull(text, NULL, 16));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hex_numbers_agree_with_strtoull),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
