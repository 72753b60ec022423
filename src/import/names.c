#include "import/names.h"

enum { ESCAPE_SIZE = 4 };

static int hex_digit_value(uint8_t digit)
{
	if (digit >= '0' && digit <= '9')
		return digit - '0';
	digit |= 'a' - 'A';
	return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

int hex_pair_value(const uint8_t digits[2])
{
	int high = hex_digit_value(digits[0]), low = hex_digit_value(digits[1]);

	return high < 0 || low < 0 ? -1 : high << 4 | low;
}

void put_unescaped(struct buffer *b, struct cursor text, const char *also)
{
	while (cursor_left(&text)) {
		const uint8_t *at = text.data + text.at;
		const uint8_t *backslash = memchr(at, '\\', cursor_left(&text));
		size_t plain = backslash ? (size_t)(backslash - at) : cursor_left(&text);

		put_bytes(b, take_bytes(&text, plain), plain);
		if (!backslash)
			return;
		int byte = cursor_left(&text) >= ESCAPE_SIZE && backslash[1] == 'x'
				   ? hex_pair_value(backslash + 2)
				   : -1;
		bool is_ours = byte > 0 && (byte < ' ' || byte > '~' || strchr(also, byte));

		put_u8(b, is_ours ? byte : '\\');
		take_bytes(&text, is_ours ? ESCAPE_SIZE : 1);
	}
}

bool is_pseudo_frame_name(const char *name)
{
	return name[0] == '[' &&
	       (strcmp(name, "[blocked]") == 0 || strcmp(name, "[preempted]") == 0 ||
		strcmp(name, "[runnable]") == 0 || strcmp(name, "[kernel]") == 0 ||
		strcmp(name, WOKEN_BY_FRAME) == 0 ||
		(starts_with(name, "[truncated: ") && ends_with(name, "]")));
}

uint32_t import_unknown_dso(struct profile *profile, enum code_kind kind)
{
	const struct profile_dso dso = {
		.kind = kind,
		.is_unknown = true,
		.path = "[unknown]",
		.name = "[unknown]",
	};

	return profile_add_dso(profile, &dso);
}
