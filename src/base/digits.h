/* Integer formatting for output that is too hot for printf. */
#pragma once

#include <endian.h>

#include "base/buffer.h"

/* The most bytes that write_decimal and write_hex may overwrite, even for a short number. */
enum { DIGITS_ROOM = 24 };

/* Stores the last `count` of eight characters, packed with the first in the highest byte. */
static inline uint8_t *write_last_of_eight(uint8_t *to, uint64_t characters, unsigned count)
{
	store_u64(to, htobe64(characters << (8 * (8 - count))), false);
	return to + count;
}

/* Returns the decimal digits of a value below 10^8, one per byte, by SWAR division. */
static inline uint64_t spread_decimal(uint32_t value)
{
	uint64_t fours = (uint64_t)(value / 10000) << 32 | value % 10000;
	uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007f;
	uint64_t twos = hundreds << 16 | (fours - hundreds * 100);
	uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000f;

	return tens << 8 | (twos - tens * 10);
}

/* Writes the last `count` (1 to 8) digits of a value below 10^8, with leading zeros. */
static inline uint8_t *write_decimal_digits(uint8_t *to, uint32_t value, unsigned count)
{
	return write_last_of_eight(to, spread_decimal(value) | 0x3030303030303030, count);
}

static inline uint8_t *write_short_decimal(uint8_t *to, uint32_t value)
{
	uint64_t digits = spread_decimal(value);

	return write_last_of_eight(to, digits | 0x3030303030303030,
				   8 - __builtin_clzll(digits | 1) / 8);
}

/* Each write_* function returns a pointer past the number. */
static inline uint8_t *write_decimal(uint8_t *to, uint64_t value)
{
	const uint64_t eight = 100000000;

	if (likely(value < eight))
		return write_short_decimal(to, value);
	uint64_t high = value / eight;
	to = write_short_decimal(to, high < eight ? high : high / eight);
	if (high >= eight)
		to = write_decimal_digits(to, high % eight, 8);
	return write_decimal_digits(to, value % eight, 8);
}

static inline uint8_t *write_signed(uint8_t *to, int64_t value)
{
	*to = '-';
	return write_decimal(to + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

static inline uint64_t spread_hex(uint32_t value)
{
	uint64_t nibbles = ((uint64_t)value << 16 | value) & 0x0000ffff0000ffff;

	nibbles = (nibbles << 8 | nibbles) & 0x00ff00ff00ff00ff;
	nibbles = (nibbles << 4 | nibbles) & 0x0f0f0f0f0f0f0f0f;
	uint64_t letters = (nibbles + 0x0606060606060606) >> 4 & 0x0101010101010101;
	return nibbles + 0x3030303030303030 + letters * ('a' - '0' - 10);
}

static inline unsigned hex_length(uint64_t value)
{
	return 16 - __builtin_clzll(value | 1) / 4;
}

/* Writes the last `count` (1 to 16) digits, with leading zeros. */
static inline uint8_t *write_hex_digits(uint8_t *to, uint64_t value, unsigned count)
{
	if (count > 8)
		to = write_last_of_eight(to, spread_hex(value >> 32), count - 8);
	return write_last_of_eight(to, spread_hex(value), MIN(count, 8));
}

/* Writes lower-case digits, without 0x. */
static inline uint8_t *write_hex(uint8_t *to, uint64_t value)
{
	return write_hex_digits(to, value, hex_length(value));
}

static inline void put_decimal(struct buffer *b, uint64_t value)
{
	uint8_t *to = buffer_room(b, DIGITS_ROOM);

	if (likely(to))
		b->size = write_decimal(to, value) - b->data;
}

static inline void put_signed(struct buffer *b, int64_t value)
{
	uint8_t *to = buffer_room(b, DIGITS_ROOM + 1);

	if (likely(to))
		b->size = write_signed(to, value) - b->data;
}

static inline void put_hex_digits(struct buffer *b, uint64_t value, unsigned count)
{
	uint8_t *to = buffer_room(b, DIGITS_ROOM);

	if (likely(to))
		b->size = write_hex_digits(to, value, count) - b->data;
}

static inline void put_hex(struct buffer *b, uint64_t value)
{
	put_hex_digits(b, value, hex_length(value));
}

static inline void put_0x_hex(struct buffer *b, uint64_t value)
{
	put_text(b, "0x");
	put_hex(b, value);
}
