/* Fast right-aligned numbers, and a fast test for strings that need no escaping, for `script`. */
#pragma once

#include "base/digits.h"

/* The most bytes that a write_* function here may overwrite, for widths up to 16. */
enum { COLUMN_ROOM = 16 + DIGITS_ROOM };

static inline uint8_t *write_padding(uint8_t *to, unsigned width, unsigned length)
{
	memset(to, ' ', 16);
	return to + (width > length ? width - length : 0);
}

static inline uint8_t *write_right(uint8_t *to, uint64_t value, unsigned width)
{
	if (likely(value < 100000000)) {
		uint64_t digits = spread_decimal(value);
		unsigned length = 8 - __builtin_clzll(digits | 1) / 8;

		return write_last_of_eight(write_padding(to, width, length),
					   digits | 0x3030303030303030, length);
	}
	return write_decimal(write_padding(to, width, write_decimal(to, value) - to), value);
}

static inline uint8_t *write_right_signed(uint8_t *to, int32_t value, unsigned width)
{
	if (likely(value >= 0))
		return write_right(to, value, width);
	return write_signed(write_padding(to, width, write_signed(to, value) - to), value);
}

/* Writes the address like printf's %16x. */
static inline uint8_t *write_address(uint8_t *to, uint64_t address)
{
	unsigned length = hex_length(address);

	return write_hex_digits(write_padding(to, 16, length), address, length);
}

/* Returns whether every byte is printable ASCII. */
static inline bool is_plain(const uint8_t *text, size_t size)
{
	size_t at = 0;

	if (size < 8) {
		while (at < size && (uint8_t)(text[at] - ' ') < 0x7f - ' ')
			at++;
		return at == size;
	}
	for (; at + 8 < size; at += 8)
		if (!is_plain_word(load_u64(text + at, false)))
			return false;
	return is_plain_word(load_u64(text + size - 8, false));
}
