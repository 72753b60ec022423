/* A tracepoint's "print fmt", compiled once into steps. A step is literal text and one
 * conversion. */
#pragma once

#include "base/digits.h"
#include "tracepoint/expression.h"
#include "tracepoint/tracepoint.h"

/* A step's literal text is copied in chunks of this size, so it is padded by this much. */
enum { STEP_TEXT_CHUNK = 16 };
/* Widths and precisions are clamped to this. */
enum { MAX_CONVERSION = 4096 };

enum print_conversion {
	/* Fast paths for conversions without flags, width or precision. */
	CONVERT_PLAIN_SIGNED,
	CONVERT_PLAIN_UNSIGNED,
	CONVERT_PLAIN_HEX, /* may also be zero-padded, to a width of up to 16 */
	CONVERT_INTEGER,
	CONVERT_CHARACTER,
	CONVERT_STRING,
	CONVERT_POINTER,
	CONVERT_FUNCTION,
	CONVERT_POINTEE,
	CONVERT_NOTHING,
};

/* Reads a field and converts it with no branch: the word that ends where the field does is shifted
 * left, shifted right with its sign, and masked. */
struct direct_load {
	uint64_t end; /* in the raw data; UINT64_MAX if the argument must be evaluated */
	uint64_t mask;
	uint8_t left, right;
};

struct print_step {
	const uint8_t *text;
	size_t text_size;
	const struct expression *argument;
	struct direct_load load;
	enum print_conversion conversion;
	struct c_type type;
	char letter;
	char extension[8]; /* what follows %p */
	bool left, zeros, alternate, plus, space;
	int width, precision; /* precision is -1 if absent */
	const struct expression *width_argument, *precision_argument; /* for * and .* */
};

struct print_format {
	const struct print_step *steps;
	size_t step_count;
	/* If no step needs evaluating: the least raw data that has all their fields, and the most
	 * room that their text needs. Else the first is UINT64_MAX. */
	uint64_t direct_end, direct_room;
	bool is_printable; /* whatever a sample holds, its text is printable ASCII */
	struct kernel_abi abi;
	const struct map *kernel_strings;
};

/* For its literal text and a number. */
static inline size_t print_step_room(const struct print_step *step)
{
	return step->text_size + STEP_TEXT_CHUNK + DIGITS_ROOM;
}

/* Fills in the steps. Returns false if the format is unsupported or the parser is out of memory. */
bool print_format_compile(struct print_format *format, struct expression_parser *parser);
