#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

void buffer_free(struct buffer *b)
{
	free(b->data);
	*b = (struct buffer){ .swap = b->swap };
}

void buffer_reuse(struct buffer *b)
{
	if (b->capacity > 256 * KIB)
		buffer_free(b);
	b->size = 0;
}

bool buffer_grow(struct buffer *b, size_t extra)
{
	size_t capacity = MAX(b->size + extra + 1, MAX(b->capacity * 2, 256));
	uint8_t *data = b->failed || extra > PTRDIFF_MAX ? NULL : realloc(b->data, capacity);

	if (!data) {
		/* With no capacity left, every later put calls this function and fails too. */
		b->capacity = b->size;
		b->failed = true;
		return false;
	}
	b->data = data;
	b->capacity = capacity;
	return true;
}

const char *buffer_string(struct buffer *b)
{
	uint8_t *end = buffer_room(b, 0);

	if (!end)
		return "";
	*end = 0;
	return (const char *)b->data;
}

void put_repeated(struct buffer *b, uint8_t byte, size_t count)
{
	uint8_t *to = buffer_extend(b, count);

	if (to)
		memset(to, byte, count);
}

void put_format(struct buffer *b, const char *format, ...)
{
	for (size_t needed = 64; buffer_room(b, needed);) {
		size_t room = b->capacity - b->size;
		va_list values;

		va_start(values, format);
		int length = vsnprintf((char *)b->data + b->size, room, format, values);
		va_end(values);
		needed = MAX(length, 0);
		if (needed < room) {
			b->size += needed;
			return;
		}
	}
}

size_t utf8_length(const char *text, size_t size)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	uint8_t lead = text[0];

	if (lead < 0x80)
		return 1;
	size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
	if (lead < 0xc0 || lead > 0xf4 || length > size)
		return 0;
	uint32_t code = lead & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	bool surrogate = code >= 0xd800 && code <= 0xdfff;
	return code < smallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

void put_printable(struct buffer *b, const char *text, size_t size)
{
	size_t run = 0;

	for (size_t at = 0; at < size;) {
		if (size - at >= 8 && is_plain_word(load_u64(text + at, false))) {
			at += 8;
			continue;
		}
		size_t length = utf8_length(text + at, size - at);

		if (length && !utf8_is_control((const uint8_t *)text + at)) {
			at += length;
			continue;
		}
		put_bytes(b, text + run, at - run);
		put_format(b, "\\x%02x", (uint8_t)text[at]);
		run = ++at;
	}
	if (run < size)
		put_bytes(b, text + run, size - run);
}
