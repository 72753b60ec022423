#include "capture/python/code.h"

#include "capture/python/abi.h"
#include "format/python_frames.h"

enum { CODE_UNIT_SIZE = 2 };

static void put_utf8(struct buffer *out, uint32_t character)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };

	/* Python keeps each undecodable byte of a path as a lone surrogate. */
	if (character >= 0xdc80 && character <= 0xdcff) {
		put_u8(out, character);
		return;
	}
	if (!character || character > 0x10ffff)
		character = 0xfffd;
	unsigned more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

	put_u8(out, leads[more] | character >> 6 * more);
	while (more--)
		put_u8(out, 0x80 | (character >> 6 * more & 0x3f));
}

/* A string's characters are Latin-1, UCS-2 or UCS-4. */
static const char *decode_string(struct buffer *out, struct cursor text, unsigned width)
{
	while ((width == 1 || width == 2 || width == 4) && cursor_left(&text) >= width)
		put_utf8(out, width == 1   ? take_u8(&text)
			      : width == 2 ? take_u16(&text)
					   : take_u32(&text));
	return out->size ? buffer_string(out) : "[unknown]";
}

/* The next bytes of the bytecode, and how their line differs from that of the bytes before. */
struct line_step {
	uint32_t size, line_change, later_change;
	bool has_no_line;
};

/* co_lnotab, up to 3.9: the line changes after the bytes. */
static struct line_step take_lnotab_step(struct cursor *table)
{
	uint8_t size = take_u8(table);

	return (struct line_step){ .size = size, .later_change = (int8_t)take_u8(table) };
}

/* co_linetable of 3.10. */
static struct line_step take_linetable_step(struct cursor *table)
{
	uint8_t size = take_u8(table);
	int8_t change = take_u8(table);

	return change == INT8_MIN ? (struct line_step){ .size = size, .has_no_line = true }
				  : (struct line_step){ .size = size, .line_change = change };
}

/* Groups of six bits, lowest first. The lowest bit of all is the sign. */
static uint32_t take_signed_varint(struct cursor *table)
{
	uint32_t value = 0;
	uint8_t byte = 0x40;

	for (unsigned shift = 0; byte & 0x40 && shift < 32; shift += 6)
		value |= (uint32_t)((byte = take_u8(table)) & 0x3f) << shift;
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* The location table, from 3.11. Only the first byte of an entry has its top bit set. */
static struct line_step take_location_step(struct cursor *table)
{
	enum { ONE_LINE = 10, NO_COLUMNS = 13, NO_LOCATION = 15 };
	uint8_t first = take_u8(table), form = first >> 3 & 15;
	struct line_step step = { .size = ((first & 7) + 1) * CODE_UNIT_SIZE,
				  .has_no_line = form == NO_LOCATION };

	if (form >= ONE_LINE && form < NO_LOCATION)
		step.line_change =
			form < NO_COLUMNS ? (uint32_t)form - ONE_LINE : take_signed_varint(table);
	while (!table->failed && cursor_left(table) && !(table->data[table->at] & 0x80))
		take_u8(table);
	return step;
}

static bool add_run(struct python_code *code, struct line_run run)
{
	size_t count = code->lines.count;

	return (count && code->lines.items[count - 1].line == run.line) ||
	       array_push(&code->lines, run);
}

static bool decode_lines(struct python_code *code, struct cursor table, unsigned minor)
{
	uint32_t offset = 0, line = code->first_line;

	while (cursor_left(&table)) {
		struct line_step step = minor >= 11   ? take_location_step(&table)
					: minor == 10 ? take_linetable_step(&table)
						      : take_lnotab_step(&table);

		if (table.failed)
			break;
		line += step.line_change;
		if (step.size &&
		    !add_run(code, (struct line_run){ offset, step.has_no_line ? 0 : line }))
			return false;
		offset += step.size;
		line += step.later_change;
	}
	/* Only co_lnotab leaves the last run implied. Another table may have been cut short. */
	bool is_implied = minor <= 9 && table.size < PYTHON_MAX_LINE_TABLE;

	return add_run(code, (struct line_run){ offset, is_implied ? line : 0 });
}

bool python_code_decode(struct python_code *code, struct cursor message)
{
	struct python_code_message header;
	const uint8_t *bytes = take_bytes(&message, sizeof header);
	SCOPED_BUFFER name = { 0 };
	SCOPED_BUFFER file = { 0 };

	*code = (struct python_code){ 0 };
	if (!bytes)
		return false;
	memcpy(&header, bytes, sizeof header);
	code->id = header.id;
	code->first_line = MIN(header.first_line, PYTHON_FUNCTION_SIZE - 1);
	struct python_function function = { .first_line = code->first_line };

	function.name =
		decode_string(&name, take_part(&message, header.name_size), header.name_width);
	function.file =
		decode_string(&file, take_part(&message, header.file_size), header.file_width);
	put_python_function_path(&code->path, &function);
	buffer_string(&code->path);
	return decode_lines(code, take_part(&message, header.line_table_size), header.minor) &&
	       !message.failed && !name.failed && !file.failed && !code->path.failed;
}

uint32_t python_code_line(const struct python_code *code, int32_t offset)
{
	size_t low = 0, high = code->lines.count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		*(code->lines.items[middle].offset <= (uint32_t)offset ? &low : &high) = middle;
	}
	uint32_t line = offset < 0 ? 0 : code->lines.items[low].line;

	return line && line < PYTHON_FUNCTION_SIZE ? line : code->first_line;
}

void python_code_free(struct python_code *code)
{
	buffer_free(&code->path);
	array_free(&code->lines);
}
