/* A tracepoint field, and access to its value in a sample's raw data. That data is untrusted: a
 * field outside it reads as zero or as empty. */
#pragma once

#include "base/buffer.h"
#include "tracepoint/c_type.h"

enum field_kind {
	FIELD_NUMBER,
	FIELD_TEXT,
	FIELD_ARRAY, /* of numbers; any other type is treated as an array of bytes */
};

enum field_place {
	FIELD_FIXED,	/* size bytes at offset */
	FIELD_TAIL,	/* from offset to the sample's end */
	FIELD_DATA_LOC, /* __data_loc: a length, and an offset from the sample's start */
	FIELD_REL_LOC,	/* __rel_loc: a length, and an offset from this field's end */
};

struct field {
	const char *name;
	uint32_t offset, size;
	enum field_kind kind;
	enum field_place place;
	uint8_t number_size; /* 1, 2, 4 or 8: of the number, or of each element */
	bool is_signed;
	bool is_address; /* a pointer or an unsigned long, which is shown in hex */
	bool swap;
};

struct field_bytes {
	const uint8_t *data;
	size_t size;
};

/* Parses what follows "field:" in a format line. It modifies the line; field->name points into
 * it. */
bool field_parse(struct field *field, char *line, struct kernel_abi abi);

/* Loads one number of the field, and sign-extends it if the field is signed. */
static inline uint64_t field_load(const struct field *field, const uint8_t *at)
{
	switch (field->number_size) {
	case 8:
		return load_u64(at, field->swap);
	case 4: {
		uint32_t value = load_u32(at, field->swap);
		return field->is_signed ? (uint64_t)(int32_t)value : value;
	}
	case 2: {
		uint16_t value = load_u16(at, field->swap);
		return field->is_signed ? (uint64_t)(int16_t)value : value;
	}
	default:
		return field->is_signed ? (uint64_t)(int8_t)*at : *at;
	}
}

/* Returns the value of a FIELD_NUMBER. */
static inline uint64_t field_number(const struct field *field, const uint8_t *raw, size_t raw_size)
{
	if (unlikely((uint64_t)field->offset + field->number_size > raw_size))
		return 0;
	return field_load(field, raw + field->offset);
}

/* Returns the field's contents, following __data_loc and __rel_loc. `data` is never NULL. */
struct field_bytes field_bytes(const struct field *field, const uint8_t *raw, size_t raw_size);
/* Like field_bytes, but stops at the first NUL. */
struct field_bytes field_text(const struct field *field, const uint8_t *raw, size_t raw_size);

/* Appends any field as plain text: 42, 0xffff8880, bash, [1, 2, 3]. */
void put_field_value(struct buffer *b, const struct field *field, const uint8_t *raw,
		     size_t raw_size);
