/* Numbers of seven bits a byte, lowest first, as protocol buffers have them. */
#pragma once

#include "base/buffer.h"

static inline void put_varint(struct buffer *b, uint64_t value)
{
	enum { MAX_SIZE = 10 };
	uint8_t *to = buffer_room(b, MAX_SIZE);

	if (unlikely(!to))
		return;
	for (; value >= 0x80; value >>= 7)
		*to++ = value | 0x80;
	*to++ = value;
	b->size = to - b->data;
}
