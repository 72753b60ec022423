/* The arguments of a print format, as typed expression trees with their constants folded.
 * Arithmetic follows C's rules, as it does in the kernel. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "tracepoint/field.h"
#include "tracepoint/token.h"

enum expression_op {
	/* These yield numbers. */
	OP_CONSTANT,
	OP_NUMBER_FIELD,
	OP_ELEMENT, /* of the field */
	OP_LENGTH,  /* of the field, in bytes */
	OP_CAST,
	OP_NEGATE,
	OP_COMPLEMENT,
	OP_NOT,
	OP_MULTIPLY,
	OP_DIVIDE,
	OP_REMAINDER,
	OP_ADD,
	OP_SUBTRACT,
	OP_SHIFT_LEFT,
	OP_SHIFT_RIGHT,
	OP_LESS,
	OP_LESS_OR_EQUAL,
	OP_GREATER,
	OP_GREATER_OR_EQUAL,
	OP_EQUAL,
	OP_NOT_EQUAL,
	OP_BIT_AND,
	OP_BIT_XOR,
	OP_BIT_OR,
	OP_AND,
	OP_OR,
	/* The ?: operator, which yields a number or a string. */
	OP_CONDITIONAL,
	/* These yield strings. */
	OP_LITERAL,
	OP_BYTES_FIELD,
	OP_FLAGS,      /* value, separator */
	OP_SYMBOLIC,   /* value */
	OP_HEX,	       /* bytes, length */
	OP_HEX_STRING, /* bytes, length */
	OP_ARRAY,      /* bytes, count, element size */
	OP_BITMASK,    /* of the field */
	OP_CPU_LIST,   /* of the field */
};

/* An entry of __print_flags or __print_symbolic. */
struct value_name {
	uint64_t value;
	struct field_bytes name;
};

struct expression {
	enum expression_op operation;
	struct c_type type;
	/* The value depends on an identifier that only the kernel knows, which is taken as 0. */
	bool is_unresolved;
	uint8_t height;
	const struct expression *operands[3];
	union {
		uint64_t constant;
		struct field field;
		struct field_bytes literal;
		struct {
			const struct value_name *items;
			size_t count;
		} names;
	};
};

struct expression_parser {
	struct c_token token; /* the next token */
	const struct field *fields;
	size_t field_count;
	struct kernel_abi abi;
	struct arena *arena;
	unsigned depth, size;
	bool out_of_memory;
};

/* Consumes the next token if it matches the text. */
bool expression_parser_accept(struct expression_parser *parser, const char *text);
/* Returns NULL if the expression is unsupported, or larger than any real kernel's. */
const struct expression *expression_parse(struct expression_parser *parser);

/* The sample that an expression is evaluated on. */
struct eval_context {
	const uint8_t *raw;
	size_t raw_size;
	struct kernel_abi abi;
	const struct map *kernel_strings; /* by address */
};

uint64_t expression_evaluate(const struct expression *expression, const struct eval_context *ctx);

static inline uint64_t expression_number(const struct expression *expression,
					 const struct eval_context *ctx)
{
	if (likely(expression->operation == OP_NUMBER_FIELD))
		return field_number(&expression->field, ctx->raw, ctx->raw_size);
	return expression_evaluate(expression, ctx);
}

/* Returns the bytes that the expression points to, or none if they are not in the sample. */
struct field_bytes expression_bytes(const struct expression *expression,
				    const struct eval_context *ctx);
/* Appends what %s prints for the expression. */
void put_expression_string(struct buffer *b, const struct expression *expression,
			   const struct eval_context *ctx);
/* These append the set bits of an array of longs, as "0-3,8" or as groups of hex digits. */
void put_bit_list(struct buffer *b, struct field_bytes longs, struct kernel_abi abi);
void put_bit_mask(struct buffer *b, struct field_bytes longs, struct kernel_abi abi);
