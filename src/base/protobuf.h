/* A protocol buffer writer. A packed repeated field is a message whose bytes are put_uleb's. */
#pragma once

#include "base/leb128.h"

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

static inline void put_proto_tag(struct buffer *b, uint32_t field, enum wire_type type)
{
	put_uleb(b, (uint64_t)field << 3 | type);
}

/* Zero is the default, and is left out. */
static inline void put_proto_varint(struct buffer *b, uint32_t field, uint64_t value)
{
	if (!value)
		return;
	put_proto_tag(b, field, WIRE_VARINT);
	put_uleb(b, value);
}

/* Moves `inner` into the field, and leaves it empty for the next one. */
static inline void put_proto_message(struct buffer *b, uint32_t field, struct buffer *inner)
{
	put_proto_tag(b, field, WIRE_BYTES);
	put_uleb(b, inner->size);
	put_bytes(b, inner->data, inner->size);
	b->failed |= inner->failed;
	inner->size = 0;
}
