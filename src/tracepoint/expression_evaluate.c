#include "base/digits.h"
#include "tracepoint/expression.h"

/* Returns 0 where C leaves the result undefined. */
static uint64_t divide(enum expression_op operation, uint64_t a, uint64_t b, bool is_signed)
{
	if (b == 0)
		return 0;
	if (!is_signed)
		return operation == OP_DIVIDE ? a / b : a % b;
	if ((int64_t)b == -1)
		return operation == OP_DIVIDE ? -a : 0;
	return operation == OP_DIVIDE ? (int64_t)a / (int64_t)b : (int64_t)a % (int64_t)b;
}

static uint64_t shift(enum expression_op operation, uint64_t value, uint64_t by, bool is_signed)
{
	if (by >= 64)
		return 0;
	if (operation == OP_SHIFT_LEFT)
		return value << by;
	return is_signed ? (uint64_t)((int64_t)value >> by) : value >> by;
}

static uint64_t compute_binary(const struct expression *e, uint64_t a, uint64_t b)
{
	if (e->operation == OP_SHIFT_LEFT || e->operation == OP_SHIFT_RIGHT)
		return shift(e->operation, a, b, e->type.is_signed);
	struct c_type type = c_common_type(e->operands[0]->type, e->operands[1]->type);
	a = c_convert(a, type);
	b = c_convert(b, type);
	int order = type.is_signed ? COMPARE((int64_t)a, (int64_t)b) : COMPARE(a, b);

	switch (e->operation) {
	case OP_MULTIPLY:
		return a * b;
	case OP_ADD:
		return a + b;
	case OP_SUBTRACT:
		return a - b;
	case OP_LESS:
		return order < 0;
	case OP_LESS_OR_EQUAL:
		return order <= 0;
	case OP_GREATER:
		return order > 0;
	case OP_GREATER_OR_EQUAL:
		return order >= 0;
	case OP_EQUAL:
		return order == 0;
	case OP_NOT_EQUAL:
		return order != 0;
	case OP_BIT_AND:
		return a & b;
	case OP_BIT_XOR:
		return a ^ b;
	case OP_BIT_OR:
		return a | b;
	case OP_AND:
		return a && b;
	case OP_OR:
		return a || b;
	default:
		return divide(e->operation, a, b, type.is_signed);
	}
}

static uint64_t operand(const struct expression *e, unsigned which, const struct eval_context *ctx)
{
	return expression_number(e->operands[which], ctx);
}

static const struct expression *resolve_conditional(const struct expression *e,
						    const struct eval_context *ctx)
{
	while (e->operation == OP_CONDITIONAL)
		e = e->operands[operand(e, 0, ctx) ? 1 : 2];
	return e;
}

static struct field_bytes bytes_of_field(const struct expression *e, const struct eval_context *ctx)
{
	return field_bytes(&e->field, ctx->raw, ctx->raw_size);
}

static uint64_t element(const struct expression *e, const struct eval_context *ctx)
{
	struct field_bytes array = bytes_of_field(e, ctx);
	uint64_t index = operand(e, 0, ctx);

	if (index >= array.size / e->field.number_size)
		return 0;
	return field_load(&e->field, array.data + index * e->field.number_size);
}

static uint64_t compute_unconverted(const struct expression *e, const struct eval_context *ctx)
{
	switch (e->operation) {
	case OP_CONSTANT:
		return e->constant;
	case OP_NUMBER_FIELD:
		return field_number(&e->field, ctx->raw, ctx->raw_size);
	case OP_ELEMENT:
		return element(e, ctx);
	case OP_LENGTH:
		return bytes_of_field(e, ctx).size;
	case OP_CAST:
		return operand(e, 0, ctx);
	case OP_NEGATE:
		return -operand(e, 0, ctx);
	case OP_COMPLEMENT:
		return ~operand(e, 0, ctx);
	case OP_NOT:
		return !operand(e, 0, ctx);
	case OP_CONDITIONAL:
		return operand(e, operand(e, 0, ctx) ? 1 : 2, ctx);
	case OP_MULTIPLY ... OP_OR:
		return compute_binary(e, operand(e, 0, ctx), operand(e, 1, ctx));
	default:
		return 1; /* a string's address is unknown, but it is not NULL */
	}
}

uint64_t expression_evaluate(const struct expression *expression, const struct eval_context *ctx)
{
	return c_convert(compute_unconverted(expression, ctx), expression->type);
}

struct field_bytes expression_bytes(const struct expression *expression,
				    const struct eval_context *ctx)
{
	const struct expression *e = resolve_conditional(expression, ctx);

	if (e->operation == OP_BYTES_FIELD)
		return bytes_of_field(e, ctx);
	return e->operation == OP_LITERAL ? e->literal
					  : (struct field_bytes){ .data = (uint8_t *)"" };
}

/* Removes sign extension, because perf prints a value that has no name without it. */
static uint64_t zero_extend(const struct expression *e, uint64_t value)
{
	return c_convert(value, (struct c_type){ .size = e->operands[0]->type.size });
}

static void put_flags(struct buffer *b, const struct expression *e, const struct eval_context *ctx)
{
	struct field_bytes separator = expression_bytes(e->operands[1], ctx);
	uint64_t left = zero_extend(e, operand(e, 0, ctx));
	size_t separator_size = 0;

	for (size_t i = 0; left && i < e->names.count; i++) {
		const struct value_name *flag = &e->names.items[i];
		uint64_t bits = zero_extend(e, flag->value);

		if (!bits || (left & bits) != bits)
			continue;
		put_bytes(b, separator.data, separator_size);
		put_bytes(b, flag->name.data, flag->name.size);
		separator_size = separator.size;
		left &= ~bits;
	}
	if (left) {
		put_bytes(b, separator.data, separator_size);
		put_0x_hex(b, left);
	}
}

static void put_symbolic(struct buffer *b, const struct expression *e,
			 const struct eval_context *ctx)
{
	uint64_t value = operand(e, 0, ctx), bits = zero_extend(e, value);

	for (size_t i = 0; i < e->names.count; i++) {
		const struct value_name *symbol = &e->names.items[i];

		if (symbol->value == value || symbol->value == bits) {
			put_bytes(b, symbol->name.data, symbol->name.size);
			return;
		}
	}
	put_0x_hex(b, bits);
}

static void put_hex_bytes(struct buffer *b, const struct expression *e,
			  const struct eval_context *ctx)
{
	struct field_bytes bytes = expression_bytes(e->operands[0], ctx);
	int32_t length = operand(e, 1, ctx);

	for (int32_t i = 0; i < length && (size_t)i < bytes.size; i++) {
		if (i && e->operation == OP_HEX)
			put_u8(b, ' ');
		put_hex_digits(b, bytes.data[i], 2);
	}
}

static void put_array(struct buffer *b, const struct expression *e, const struct eval_context *ctx)
{
	struct field_bytes bytes = expression_bytes(e->operands[0], ctx);
	uint64_t size = operand(e, 2, ctx);
	int32_t count = operand(e, 1, ctx);
	struct field element = {
		.number_size = size == 2 || size == 4 || size == 8 ? size : 1,
		.swap = ctx->abi.swap,
	};

	put_u8(b, '{');
	for (int32_t i = 0; i < count && (size_t)i < bytes.size / element.number_size; i++) {
		put_text(b, i ? "," : "");
		put_0x_hex(b, field_load(&element, bytes.data + i * element.number_size));
	}
	put_u8(b, '}');
}

static bool bit_is_set(struct field_bytes longs, size_t bit, struct kernel_abi abi)
{
	bool big_endian = abi.swap != (BYTE_ORDER == BIG_ENDIAN);
	size_t byte = bit / 8 ^ (big_endian ? abi.long_size - 1 : 0);

	return byte < longs.size && longs.data[byte] >> bit % 8 & 1;
}

void put_bit_list(struct buffer *b, struct field_bytes longs, struct kernel_abi abi)
{
	size_t start = b->size;

	for (size_t bit = 0; bit < 8 * longs.size; bit++) {
		if (!bit_is_set(longs, bit, abi))
			continue;
		put_text(b, b->size > start ? "," : "");
		put_decimal(b, bit);
		size_t first = bit;
		while (bit_is_set(longs, bit + 1, abi))
			bit++;
		if (bit > first) {
			put_u8(b, '-');
			put_decimal(b, bit);
		}
	}
}

void put_bit_mask(struct buffer *b, struct field_bytes longs, struct kernel_abi abi)
{
	for (size_t byte = longs.size; byte--;) {
		unsigned value = 0;

		for (unsigned bit = 0; bit < 8; bit++)
			value |= bit_is_set(longs, 8 * byte + bit, abi) << bit;
		put_hex_digits(b, value, 2);
		put_text(b, byte && byte % 4 == 0 ? "," : "");
	}
}

/* A string in kernel memory is known only if the tracing data's printk_formats lists it. */
static void put_kernel_string(struct buffer *b, const struct expression *e,
			      const struct eval_context *ctx)
{
	uint64_t address = expression_number(e, ctx);
	const char *text = map_pointer(ctx->kernel_strings, address);

	if (text)
		put_text(b, text);
	else if (e->operation != OP_CONSTANT)
		put_hex(b, address);
}

void put_expression_string(struct buffer *b, const struct expression *expression,
			   const struct eval_context *ctx)
{
	const struct expression *e = resolve_conditional(expression, ctx);
	struct field_bytes text;

	switch (e->operation) {
	case OP_LITERAL:
		put_bytes(b, e->literal.data, e->literal.size);
		break;
	case OP_BYTES_FIELD:
		text = field_text(&e->field, ctx->raw, ctx->raw_size);
		put_bytes(b, text.data, text.size);
		break;
	case OP_FLAGS:
		put_flags(b, e, ctx);
		break;
	case OP_SYMBOLIC:
		put_symbolic(b, e, ctx);
		break;
	case OP_HEX:
	case OP_HEX_STRING:
		put_hex_bytes(b, e, ctx);
		break;
	case OP_ARRAY:
		put_array(b, e, ctx);
		break;
	case OP_BITMASK:
		put_bit_mask(b, bytes_of_field(e, ctx), ctx->abi);
		break;
	case OP_CPU_LIST:
		put_bit_list(b, bytes_of_field(e, ctx), ctx->abi);
		break;
	default:
		put_kernel_string(b, e, ctx);
	}
}
