/* A tracepoint's "print fmt", compiled once into steps: some fixed text, then one conversion. */
#pragma once

#include "tracepoint/expression.h"
#include "tracepoint/tracepoint.h"

/* Steps copy their fixed text in pieces of this size, so that much room follows it. */
enum { STEP_TEXT_PIECE = 16 };
/* A greater width or precision counts as this one. */
enum { MAX_CONVERSION = 4096 };

enum conversion {
	/* The usual cases, with no flag, width or precision. */
	CONVERT_PLAIN_SIGNED,
	CONVERT_PLAIN_UNSIGNED,
	CONVERT_PLAIN_HEX, /* this one may have a width of leading zeros, up to 16 */
	CONVERT_INTEGER,
	CONVERT_CHARACTER,
	CONVERT_TEXT,
	CONVERT_POINTER,
	CONVERT_FUNCTION,
	CONVERT_POINTEE,
	CONVERT_NOTHING,
};

struct step {
	const uint8_t *text;
	size_t text_size;
	const struct expression *argument;
	enum conversion conversion;
	struct c_type type;
	char letter;
	char extension[8]; /* what follows %p */
	bool left, zeros, alternate, plus, space;
	int width, precision; /* the latter is -1 if absent */
	const struct expression *width_argument, *precision_argument; /* for stars */
};

struct print_format {
	const struct step *steps;
	size_t step_count;
	struct kernel_abi abi;
	const struct map *kernel_strings;
};

/* Fills in the steps. False if the format is not understood, or if the parser is out of memory. */
bool print_format_compile(struct print_format *format, struct expression_parser *parser);
