/* A protocol buffer writer. A packed repeated field is a message whose bytes are put_uleb's. */
#pragma once

#include "base/leb128.h"

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

static inline void put_proto_tag(struct buffer *b, uint32_t field, enum wire_type type)
{
	put_uleb(b, (uint64_t)field << 3 | type);
}

/* A negative number takes ten bytes. */
static inline void put_proto_number(struct buffer *b, uint32_t field, uint64_t value)
{
	put_proto_tag(b, field, WIRE_VARINT);
	put_uleb(b, value);
}

/* Zero is the default, and is left out. */
static inline void put_proto_varint(struct buffer *b, uint32_t field, uint64_t value)
{
	if (value)
		put_proto_number(b, field, value);
}

static inline void put_proto_bytes(struct buffer *b, uint32_t field, const void *bytes, size_t size)
{
	put_proto_tag(b, field, WIRE_BYTES);
	put_uleb(b, size);
	put_bytes(b, bytes, size);
}

static inline void put_proto_string(struct buffer *b, uint32_t field, const char *text)
{
	put_proto_bytes(b, field, text, strlen(text));
}

/* Moves `inner` into the field, and leaves it empty for the next one. */
static inline void put_proto_message(struct buffer *b, uint32_t field, struct buffer *inner)
{
	put_proto_bytes(b, field, inner->data, inner->size);
	b->failed |= inner->failed;
	inner->size = 0;
}

/* Starts a message or a string in place. Append its contents, and pass the result to proto_end. */
static inline size_t proto_begin(struct buffer *b, uint32_t field)
{
	put_proto_tag(b, field, WIRE_BYTES);
	put_u8(b, 0);
	return b->size;
}

/* Most lengths fit in the one byte that was left for them. */
static inline void proto_end(struct buffer *b, size_t start)
{
	size_t size = b->size - start, extra = (63 - __builtin_clzll(size | 1)) / 7;

	if (unlikely(extra) && buffer_extend(b, extra))
		memmove(b->data + start + extra, b->data + start, size);
	if (unlikely(b->failed))
		return;
	for (size_t i = 0; i <= extra; i++, size >>= 7)
		b->data[start - 1 + i] = (size & 0x7f) | (i < extra) << 7;
}
