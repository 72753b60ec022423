/* DWARF's numbers of any length: seven bits a byte, lowest first. */
#pragma once

#include "base/buffer.h"

static inline uint64_t take_leb128(struct cursor *c, bool is_signed)
{
	uint64_t number = 0;
	unsigned shift = 0;
	uint8_t byte;

	do {
		byte = take_u8(c);
		if (shift < 64) {
			number |= (uint64_t)(byte & 0x7f) << shift;
			shift += 7;
		}
	} while (byte & 0x80);
	return is_signed && shift < 64 && (byte & 0x40) ? number | UINT64_MAX << shift : number;
}

static inline uint64_t take_uleb(struct cursor *c)
{
	return take_leb128(c, false);
}

/* In two's complement, so that sums and products wrap without overflow. */
static inline uint64_t take_sleb(struct cursor *c)
{
	return take_leb128(c, true);
}

static inline void put_uleb(struct buffer *b, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		put_u8(b, number | 0x80);
	put_u8(b, number);
}
