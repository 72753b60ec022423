#include "base/json.h"

static inline void begin(struct json *json, char bracket, enum json_layout layout)
{
	assert(json->depth < 63 && (json->indent || layout == JSON_INLINE));
	put_u8(json_value(json), bracket);
	json->multiline |= (uint64_t)(layout == JSON_MULTILINE) << ++json->depth;
	json->has_items = false;
}

static inline void end(struct json *json, char bracket)
{
	assert(json->depth && !json->after_key);
	if (json_is_multiline(json))
		json_put_line_break(json, json->depth - 1);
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

/* Printable ASCII, less the quote, the backslash and "<". */
static bool is_plain(uint8_t byte)
{
	static const bool table[256] = { [' ' ... '!'] = true,
					 ['#' ... ';'] = true,
					 ['=' ... '['] = true,
					 [']' ... '~'] = true };

	return table[byte];
}

static void put_escaped(const struct json *json, const char *text, size_t size)
{
	struct buffer *b = json->out;
	size_t run = 0;

	for (size_t at = 0; at < size;) {
		const uint8_t *character = (const uint8_t *)text + at;

		if (likely(is_plain(*character))) {
			at++;
			continue;
		}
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
}

void json_bytes(struct json *json, const void *bytes, size_t size)
{
	put_u8(json_value(json), '"');
	put_escaped(json, bytes, size);
	put_u8(json->out, '"');
}
