/* A growable byte buffer that writes either byte order. A zeroed buffer is empty. A failed
 * allocation sets `failed` and makes later puts do nothing, so an encoder checks once at the
 * end. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

struct buffer {
	uint8_t *data;
	size_t size, capacity;
	bool swap, failed;
};

#define SCOPED_BUFFER SCOPED(buffer_free) struct buffer

void buffer_free(struct buffer *b);
/* Empties a buffer that is filled over and over. It keeps its memory, unless a burst grew it. */
void buffer_reuse(struct buffer *b);
bool buffer_grow(struct buffer *b, size_t extra);

/* Reserves `size` more bytes and returns them, or NULL. The caller adds what it used to b->size. */
static inline uint8_t *buffer_room(struct buffer *b, size_t size)
{
	if (unlikely(size >= b->capacity - b->size) && !buffer_grow(b, size))
		return NULL;
	return b->data + b->size;
}

/* Appends `size` uninitialized bytes and returns them, or NULL. */
static inline uint8_t *buffer_extend(struct buffer *b, size_t size)
{
	uint8_t *room = buffer_room(b, size);

	if (likely(room))
		b->size += size;
	return room;
}

static inline bool buffer_check(const struct buffer *b, struct reel_error *err)
{
	return !b->failed || fail_no_memory(err);
}

/* Returns the contents as a C string, which is valid until the next put. */
const char *buffer_string(struct buffer *b);

static inline void put_bytes(struct buffer *b, const void *bytes, size_t size)
{
	uint8_t *to = buffer_extend(b, size);

	if (to && size)
		memcpy(to, bytes, size);
}

static inline void put_u8(struct buffer *b, uint8_t value)
{
	put_bytes(b, &value, 1);
}

static inline void put_u16(struct buffer *b, uint16_t value)
{
	value = load_u16(&value, b->swap);
	put_bytes(b, &value, sizeof value);
}

static inline void put_u32(struct buffer *b, uint32_t value)
{
	value = load_u32(&value, b->swap);
	put_bytes(b, &value, sizeof value);
}

static inline void put_u64(struct buffer *b, uint64_t value)
{
	value = load_u64(&value, b->swap);
	put_bytes(b, &value, sizeof value);
}

/* Appends a string without its NUL. */
static inline void put_text(struct buffer *b, const char *text)
{
	put_bytes(b, text, strlen(text));
}

void put_repeated(struct buffer *b, uint8_t byte, size_t count);
PRINTF(2, 3) void put_format(struct buffer *b, const char *format, ...);
/* Appends a string escaped for a terminal: control characters and invalid UTF-8 become \xNN. */
void put_printable(struct buffer *b, const char *text, size_t size);

static inline void put_name(struct buffer *b, const char *name)
{
	put_printable(b, name, strlen(name));
}

/* Returns the length of the first character, or 0 if it is invalid UTF-8. `size` must not be 0. */
size_t utf8_length(const char *text, size_t size);

/* Whether a valid character is C0, DEL or C1, all of which terminals interpret. */
static inline bool utf8_is_control(const uint8_t *character)
{
	return *character < 0x20 || *character == 0x7f ||
	       (*character == 0xc2 && character[1] < 0xa0);
}

/* Whether all eight bytes are printable ASCII. */
static inline bool is_plain_word(uint64_t bytes)
{
	const uint64_t each = 0x0101010101010101;

	return !((bytes | (bytes - each * ' ') | (bytes + each)) & each * 0x80);
}
