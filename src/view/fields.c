#include "view/fields.h"

#include <inttypes.h>

#include "base/digits.h"
#include "format/feature.h"

static void put_rest_as_string(struct buffer *b, struct cursor *c)
{
	size_t size = cursor_left(c);
	const char *text = (const char *)take_bytes(c, size);

	if (text)
		put_printable(b, text, strnlen(text, size));
}

static void put_field(struct buffer *b, char kind, struct cursor *c)
{
	switch (kind) {
	case 'h':
		return put_decimal(b, take_u16(c));
	case 'u':
		return put_decimal(b, take_u32(c));
	case 'U':
		return put_decimal(b, take_u64(c));
	case 'd':
		return put_signed(b, (int32_t)take_u32(c));
	case 'D':
		return put_signed(b, (int64_t)take_u64(c));
	case 'X':
		return put_format(b, "%#" PRIx64, take_u64(c));
	case 's':
		return put_rest_as_string(b, c);
	case 't':
		return put_name(b, take_feature_string(c));
	default:
		take_u32(c);
	}
}

void put_fields(struct buffer *b, const char *pattern, struct cursor *c)
{
	for (; *pattern; pattern++) {
		if (*pattern == '%')
			put_field(b, *++pattern, c);
		else
			put_u8(b, *pattern);
	}
}
