/* Tokenizes kallsyms and JIT maps, which have too many lines for sscanf(). */
#pragma once

#include "base/cursor.h"

static inline bool is_blank(uint8_t byte)
{
	return byte == ' ' || byte == '\t' || byte == '\r';
}

static inline void skip_blanks(struct cursor *c)
{
	while (c->at < c->size && is_blank(c->data[c->at]))
		c->at++;
}

/* Takes a line, without surrounding blanks or a byte order mark. The cursor must not be at its
 * end. */
static inline struct cursor take_line(struct cursor *c)
{
	const uint8_t *start = c->data + c->at, *end = memchr(start, '\n', cursor_left(c));
	struct cursor line =
		cursor_over(start, end ? (size_t)(end - start) : cursor_left(c), false);

	if (!c->at && line.size >= 3 && memcmp(start, "\xef\xbb\xbf", 3) == 0)
		line.at = 3;
	c->at += line.size + (end != NULL);
	while (line.size > line.at && is_blank(start[line.size - 1]))
		line.size--;
	skip_blanks(&line);
	return line;
}

/* Converts eight lower-case hex digits at once. Returns false if any byte is something else. */
static inline bool parse_hex8(const uint8_t *text, uint64_t *number)
{
	const uint64_t ones = 0x0101010101010101;
	uint64_t bytes = load_u64(text, BYTE_ORDER != BIG_ENDIAN);
	uint64_t digits = (bytes & 0x0f * ones) + (bytes >> 6 & ones) * 9;
	uint64_t is_letter = (digits + 6 * ones) >> 4 & ones;

	/* The input is valid if the digits convert back to it. */
	if ((digits & 0xf0 * ones) || digits + '0' * ones + is_letter * ('a' - '0' - 10) != bytes)
		return false;
	digits = (digits | digits >> 4) & 0x00ff00ff00ff00ff;
	digits = (digits | digits >> 8) & 0x0000ffff0000ffff;
	*number = *number << 32 | (uint32_t)(digits | digits >> 16);
	return true;
}

/* Takes a hex number, with or without 0x, and the blanks that must follow it. */
static inline uint64_t take_hex(struct cursor *c)
{
	uint64_t number = 0;

	if (cursor_left(c) > 2 && c->data[c->at] == '0' && (c->data[c->at + 1] | 0x20) == 'x')
		c->at += 2;
	size_t at = c->at;
	while (c->size - at >= 8 && parse_hex8(c->data + at, &number))
		at += 8;
	for (; at < c->size; at++) {
		unsigned digit = c->data[at] - '0', letter = (c->data[at] | 0x20) - 'a';

		if (digit > 9 && letter > 5)
			break;
		number = number << 4 | (digit > 9 ? letter + 10 : digit);
	}
	c->failed |= at == c->at || at - c->at > 16 || at == c->size || !is_blank(c->data[at]);
	c->at = at;
	skip_blanks(c);
	return number;
}
