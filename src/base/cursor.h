/* A bounds-checked reader of untrusted bytes in either byte order. A read past the end returns zero
 * and sets `failed`, which is sticky, so a decoder checks once at the end. */
#pragma once

#include "base/common.h"

struct cursor {
	const uint8_t *data;
	size_t size, at; /* at <= size; it does not advance after a failure */
	bool swap, failed;
};

#define DEFINE_LOAD_STORE(bits)                                                     \
	static inline uint##bits##_t load_u##bits(const void *from, bool swap)      \
	{                                                                           \
		uint##bits##_t value;                                               \
		memcpy(&value, from, sizeof value);                                 \
		return swap ? __builtin_bswap##bits(value) : value;                 \
	}                                                                           \
	static inline void store_u##bits(void *to, uint##bits##_t value, bool swap) \
	{                                                                           \
		value = swap ? __builtin_bswap##bits(value) : value;                \
		memcpy(to, &value, sizeof value);                                   \
	}
DEFINE_LOAD_STORE(16)
DEFINE_LOAD_STORE(32)
DEFINE_LOAD_STORE(64)
#undef DEFINE_LOAD_STORE

static inline struct cursor cursor_over(const void *data, size_t size, bool swap)
{
	return (struct cursor){ .data = data, .size = size, .swap = swap };
}

static inline size_t cursor_left(const struct cursor *c)
{
	return c->size - c->at;
}

/* Consumes `size` bytes and returns a pointer to them, or NULL. */
static inline const uint8_t *take_bytes(struct cursor *c, uint64_t size)
{
	c->failed |= size > cursor_left(c);
	if (unlikely(c->failed || !c->data))
		return NULL;
	c->at += size;
	return c->data + c->at - size;
}

/* Like take_bytes, for `count` elements. It checks for overflow, so the count may be untrusted. */
static inline const uint8_t *take_array(struct cursor *c, uint64_t count, size_t element_size)
{
	uint64_t size;

	c->failed |= __builtin_mul_overflow(count, element_size, &size);
	return take_bytes(c, size);
}

/* Consumes `size` bytes and returns a cursor limited to them. */
static inline struct cursor take_part(struct cursor *c, uint64_t size)
{
	struct cursor part = cursor_over(take_bytes(c, size), size, c->swap);

	return c->failed ? (struct cursor){ .failed = true } : part;
}

static inline uint8_t take_u8(struct cursor *c)
{
	const uint8_t *at = take_bytes(c, 1);

	return at ? *at : 0;
}

static inline uint16_t take_u16(struct cursor *c)
{
	const uint8_t *at = take_bytes(c, 2);

	return at ? load_u16(at, c->swap) : 0;
}

static inline uint32_t take_u32(struct cursor *c)
{
	const uint8_t *at = take_bytes(c, 4);

	return at ? load_u32(at, c->swap) : 0;
}

static inline uint64_t take_u64(struct cursor *c)
{
	const uint8_t *at = take_bytes(c, 8);

	return at ? load_u64(at, c->swap) : 0;
}

/* Consumes a NUL-terminated string. Returns "" on failure. */
static inline const char *take_string(struct cursor *c)
{
	const uint8_t *end = cursor_left(c) ? memchr(c->data + c->at, 0, cursor_left(c)) : NULL;
	const uint8_t *text =
		take_bytes(c, end ? (uint64_t)(end + 1 - c->data) - c->at : UINT64_MAX);

	return text ? (const char *)text : "";
}
