#include "format/tracing_data.h"

static const char magic[10] = { 0x17, 0x08, 0x44, 't', 'r', 'a', 'c', 'i', 'n', 'g' };

bool tracing_data_starts(const uint8_t *bytes, size_t size)
{
	return size >= sizeof magic && memcmp(bytes, magic, sizeof magic) == 0;
}

struct tracepoint_walk tracepoint_walk_start(struct cursor c)
{
	take_bytes(&c, sizeof magic);
	take_string(&c); /* version */
	c.swap = take_u8(&c) != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	take_bytes(&c, 5); /* the sizes of a long and of a page */
	for (int header = 0; header < 2; header++) {
		take_string(&c);
		take_bytes(&c, take_u64(&c));
	}
	uint32_t ftrace_formats = take_u32(&c);
	return (struct tracepoint_walk){ c, "ftrace", ftrace_formats, UINT32_MAX };
}

/* What follows the label on the next line of a format. */
static struct cursor take_line(struct cursor *format, const char *label)
{
	const uint8_t *found = take_bytes(format, strlen(label));

	if (!found || memcmp(found, label, strlen(label)) != 0)
		return (struct cursor){ .failed = true };
	const uint8_t *value = found + strlen(label);
	const uint8_t *end = memchr(value, '\n', cursor_left(format));
	struct cursor line = take_part(format, end ? (uint64_t)(end - value) : UINT64_MAX);

	take_u8(format);
	return line;
}

static bool find_next_format(struct tracepoint_walk *walk)
{
	while (!walk->formats_left) {
		if (walk->systems_left == UINT32_MAX)
			walk->systems_left = take_u32(&walk->rest);
		if (!walk->systems_left || walk->rest.failed)
			return false;
		walk->systems_left--;
		walk->system = take_string(&walk->rest);
		walk->formats_left = take_u32(&walk->rest);
	}
	walk->formats_left--;
	return !walk->rest.failed;
}

bool tracepoint_walk_next(struct tracepoint_walk *walk, uint64_t *id, struct buffer *name)
{
	while (find_next_format(walk)) {
		struct cursor format = take_part(&walk->rest, take_u64(&walk->rest));
		struct cursor event = take_line(&format, "name: ");
		struct cursor digits = take_line(&format, "ID: ");

		if (event.failed || digits.failed)
			continue;
		for (*id = 0; cursor_left(&digits);)
			*id = *id * 10 + (take_u8(&digits) - '0');
		put_format(name, "%.255s:", walk->system);
		put_bytes(name, event.data, event.size);
		return true;
	}
	return false;
}
