/* A JSON writer. It places the commas and the white space, and escapes the strings. */
#pragma once

#include "base/digits.h"

/* Zeroed, with `out` and any options set, means at the start of a document. */
struct json {
	struct buffer *out;
	uint8_t indent; /* spaces for each level; 0 for no white space but json_newline's */
	bool with_tabs; /* in place of those spaces */
	bool in_html;	/* strings have no "<", so they cannot end a <script> element */

	unsigned depth;
	uint64_t multiline;	   /* a bit for each depth at which items get a line each */
	bool has_items, after_key; /* in the innermost container */
	bool newline;
};

enum json_layout { JSON_INLINE, JSON_MULTILINE };

static ALWAYS_INLINE void json_put_line_break(const struct json *json, unsigned depth)
{
	enum { MAX_WIDTH = 31 }; /* a fixed size makes the memset two stores */
	uint8_t *to = buffer_room(json->out, 1 + MAX_WIDTH);

	assert(depth * json->indent <= MAX_WIDTH);
	if (unlikely(!to))
		return;
	memset(to, json->with_tabs ? '\t' : ' ', 1 + MAX_WIDTH);
	*to = '\n';
	json->out->size += 1 + depth * json->indent;
}

static inline bool json_is_multiline(const struct json *json)
{
	return json->multiline >> json->depth & 1;
}

/* Starts a value that the caller then puts into json->out. */
static ALWAYS_INLINE struct buffer *json_value(struct json *json)
{
	if (!json->after_key) {
		if (json->has_items)
			put_u8(json->out, ',');
		if (json->newline || json_is_multiline(json))
			json_put_line_break(json, json->depth);
		else if (json->indent && json->has_items)
			put_u8(json->out, ' ');
		json->newline = false;
	}
	json->has_items = true;
	json->after_key = false;
	return json->out;
}

/* Makes the next item start on a new line. */
static inline void json_newline(struct json *json)
{
	json->newline = true;
}

void json_begin_object(struct json *json, enum json_layout layout);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, enum json_layout layout);
void json_end_array(struct json *json);

/* The key needs no escapes. Returns the writer, so that calls nest: json_uint(json_key(j, "n"), 1).
 */
static ALWAYS_INLINE struct json *json_prefixed_key(struct json *json, const char *prefix,
						    const char *key)
{
	put_u8(json_value(json), '"');
	put_text(json->out, prefix);
	put_text(json->out, key);
	put_text(json->out, "\":");
	if (json->indent)
		put_u8(json->out, ' ');
	json->after_key = true;
	return json;
}

static ALWAYS_INLINE struct json *json_key(struct json *json, const char *key)
{
	return json_prefixed_key(json, "", key);
}

/* A byte of invalid UTF-8 becomes the text \xNN, so that different names stay different. */
void json_bytes(struct json *json, const void *bytes, size_t size);

static inline void json_string(struct json *json, const char *string)
{
	json_bytes(json, string, strlen(string));
}

static ALWAYS_INLINE void json_uint(struct json *json, uint64_t value)
{
	put_decimal(json_value(json), value);
}

static inline void json_int(struct json *json, int64_t value)
{
	put_signed(json_value(json), value);
}

/* Text that is JSON already, such as "null". */
static inline void json_literal(struct json *json, const char *text)
{
	put_text(json_value(json), text);
}

static inline void json_bool(struct json *json, bool value)
{
	json_literal(json, value ? "true" : "false");
}
