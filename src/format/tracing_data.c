#include "format/tracing_data.h"

static const char magic[10] = { 0x17, 0x08, 0x44, 't', 'r', 'a', 'c', 'i', 'n', 'g' };

bool has_tracing_data_magic(const uint8_t *bytes, size_t size)
{
	return size >= sizeof magic && memcmp(bytes, magic, sizeof magic) == 0;
}

struct tracepoint_iter tracepoint_iter_start(struct cursor c)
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
	return (struct tracepoint_iter){
		.rest = c,
		.system = "ftrace",
		.formats_left = ftrace_formats,
		.systems_left = UINT32_MAX,
	};
}

/* Consumes the next line of a format, which must start with the label, and returns the rest. */
static struct cursor take_labeled_line(struct cursor *format, const char *label)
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

static bool find_next_format(struct tracepoint_iter *iter)
{
	while (!iter->formats_left) {
		if (iter->systems_left == UINT32_MAX)
			iter->systems_left = take_u32(&iter->rest);
		if (!iter->systems_left || iter->rest.failed)
			return false;
		iter->systems_left--;
		iter->system = take_string(&iter->rest);
		iter->formats_left = take_u32(&iter->rest);
	}
	iter->formats_left--;
	return !iter->rest.failed;
}

bool tracepoint_iter_next(struct tracepoint_iter *iter, uint64_t *id, struct buffer *name)
{
	while (find_next_format(iter)) {
		struct cursor format = take_part(&iter->rest, take_u64(&iter->rest));
		struct cursor event = take_labeled_line(&format, "name: ");
		struct cursor digits = take_labeled_line(&format, "ID: ");

		if (event.failed || digits.failed)
			continue;
		for (*id = 0; cursor_left(&digits);)
			*id = *id * 10 + (take_u8(&digits) - '0');
		put_format(name, "%.255s:", iter->system);
		put_bytes(name, event.data, event.size);
		return true;
	}
	return false;
}
