/* LEB128, as in DWARF. The unsigned form is also protobuf's varint. */
#pragma once

#include "base/buffer.h"

static inline uint64_t take_leb128(struct cursor *c, bool is_signed)
{
	uint8_t byte = take_u8(c);
	uint64_t number = byte & 0x7f;
	unsigned shift = 7;

	while (byte & 0x80) {
		byte = take_u8(c);
		if (shift < 64) {
			number |= (uint64_t)(byte & 0x7f) << shift;
			shift += 7;
		}
	}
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
	enum { MAX_SIZE = 10 };
	uint8_t *to = buffer_room(b, MAX_SIZE);

	if (unlikely(!to))
		return;
	for (; number >= 0x80; number >>= 7)
		*to++ = number | 0x80;
	*to++ = number;
	b->size = to - b->data;
}
