/* Reads the protobuf wire format. As with any cursor, a fault marks it failed. */
#pragma once

#include "base/protobuf.h"

struct wire_field {
	const uint8_t *start; /* of its tag */
	uint64_t number;
	enum wire_type type;
	uint64_t value; /* of a varint */
	/* The payload. A varint's is its own encoding, so that it reads as a packed list of one. */
	struct cursor bytes;
};

static ALWAYS_INLINE uint64_t wire_take_varint(struct cursor *c)
{
	uint64_t value = 0;

	/* Tags and most lengths take one byte. */
	if (likely(c->at < c->size) && c->data[c->at] < 0x80)
		return c->data[c->at++];
	for (size_t at = c->at, shift = 0; likely(at < c->size && shift < 64); shift += 7) {
		uint8_t byte = c->data[at++];

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80) {
			c->at = at;
			return value;
		}
	}
	c->failed = true;
	return 0;
}

/* False at the end of the message, and at a field that is malformed or runs past the end. */
static ALWAYS_INLINE bool wire_take_field(struct cursor *c, struct wire_field *field)
{
	if (!cursor_left(c))
		return false;
	field->start = c->data + c->at;
	uint64_t tag = wire_take_varint(c);
	size_t payload = c->at;

	field->number = tag >> 3;
	field->type = tag & 7;
	field->value = 0;
	if (field->type == WIRE_VARINT) {
		field->value = wire_take_varint(c);
		field->bytes = cursor_over(c->data + payload, c->at - payload, false);
	} else if (field->type == WIRE_BYTES) {
		field->bytes = take_part(c, wire_take_varint(c));
	} else {
		c->failed |= field->type != WIRE_FIXED64 && field->type != WIRE_FIXED32;
		field->bytes = take_part(c, field->type == WIRE_FIXED64 ? 8 : 4);
	}
	c->failed |= !field->number;
	return !c->failed;
}
