#include "base/json.h"

static bool is_multiline(const struct json *json)
{
	return json->multiline >> json->depth & 1;
}

static void put_line_break(const struct json *json, unsigned depth)
{
	put_u8(json->out, '\n');
	while (json->indent && depth--)
		put_text(json->out, json->indent);
}

void json_put_space(struct json *json)
{
	if (json->newline || is_multiline(json))
		put_line_break(json, json->depth);
	else if (json->has_items)
		put_u8(json->out, ' ');
	json->newline = false;
}

static void begin(struct json *json, char bracket, enum json_layout layout)
{
	assert(json->depth < 63 && (json->indent || layout == JSON_INLINE));
	put_u8(json_value(json), bracket);
	json->multiline |= (uint64_t)(layout == JSON_MULTILINE) << ++json->depth;
	json->has_items = false;
}

static void end(struct json *json, char bracket)
{
	assert(json->depth && !json->after_key);
	if (is_multiline(json))
		put_line_break(json, json->depth - 1);
	json->multiline &= ~(UINT64_C(1) << json->depth--);
	json->has_items = true;
	json->newline = false;
	put_u8(json->out, bracket);
}

void json_begin_object(struct json *json, enum json_layout layout)
{
	begin(json, '{', layout);
}

void json_end_object(struct json *json)
{
	end(json, '}');
}

void json_begin_array(struct json *json, enum json_layout layout)
{
	begin(json, '[', layout);
}

void json_end_array(struct json *json)
{
	end(json, ']');
}

void json_bytes(struct json *json, const void *bytes, size_t size)
{
	struct buffer *b = json_value(json);
	const char *text = bytes;
	size_t run = 0;

	put_u8(b, '"');
	for (size_t at = 0; at < size;) {
		const uint8_t *character = (const uint8_t *)text + at;
		size_t length = *character < 0x80 ? 1 : utf8_length(text + at, size - at);
		bool is_special = *character == '"' || *character == '\\' ||
				  (*character == '<' && json->in_html);

		if (length && !is_special && !utf8_is_control(character)) {
			at += length;
			continue;
		}
		put_bytes(b, text + run, at - run);
		if (is_special && !json->in_html)
			put_format(b, "\\%c", *character);
		else if (length)
			put_format(b, "\\u%04x", character[length - 1]);
		else
			put_format(b, "\\\\x%02x", *character);
		run = at += MAX(length, 1);
	}
	if (run < size)
		put_bytes(b, text + run, size - run);
	put_u8(b, '"');
}
