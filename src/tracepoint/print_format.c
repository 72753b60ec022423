#include "tracepoint/print_format.h"

#include "tracepoint/pointee.h"

enum { MAX_STEPS = 512 };

static const struct expression *next_argument(struct expression_parser *parser)
{
	return expression_parser_accept(parser, ",") ? expression_parse(parser) : NULL;
}

static void read_flags(const char **at, struct print_step *step)
{
	for (; **at && strchr("-0#+ ", **at); ++*at) {
		step->left |= **at == '-';
		step->zeros |= **at == '0';
		step->alternate |= **at == '#';
		step->plus |= **at == '+';
		step->space |= **at == ' ';
	}
}

/* Parses a width or a precision. */
static bool read_amount(const char **at, struct expression_parser *parser, int *amount,
			const struct expression **argument)
{
	*amount = 0;
	if (**at == '*') {
		++*at;
		return (*argument = next_argument(parser));
	}
	for (; **at >= '0' && **at <= '9'; ++*at)
		*amount = MIN(*amount * 10 + **at - '0', MAX_CONVERSION);
	return true;
}

static uint8_t read_size(const char **at, uint8_t long_size)
{
	uint8_t size = 4;

	for (unsigned longs = 0; **at && strchr("hlLjzZt", **at); ++*at) {
		if (**at == 'h')
			size = size == 4 ? 2 : 1;
		else if (**at == 'L' || **at == 'j' || (**at == 'l' && longs++))
			size = 8;
		else
			size = long_size;
	}
	return size;
}

static enum print_conversion integer_conversion(const struct print_step *step)
{
	if (step->left || step->alternate || step->plus || step->space || step->precision >= 0 ||
	    step->width_argument)
		return CONVERT_INTEGER;
	if (step->letter == 'x' && (step->zeros ? step->width <= 16 : !step->width))
		return CONVERT_PLAIN_HEX;
	if (step->width || !strchr("diu", step->letter))
		return CONVERT_INTEGER;
	return step->type.is_signed ? CONVERT_PLAIN_SIGNED : CONVERT_PLAIN_UNSIGNED;
}

static enum print_conversion read_extension(const char **at, struct print_step *step)
{
	/* The kernel treats all the letters and digits that follow as part of the conversion. */
	for (size_t length = 0; is_identifier_char(**at) && **at != '_'; ++*at)
		if (length + 1 < sizeof step->extension)
			step->extension[length++] = **at;
	if (*step->extension && strchr("sSfFB", *step->extension))
		return CONVERT_FUNCTION;
	return shows_pointee(step->extension) ? CONVERT_POINTEE : CONVERT_POINTER;
}

/* Parses the conversion after a percent sign, and its arguments. */
static bool read_conversion(const char **at, struct expression_parser *parser,
			    struct print_step *step)
{
	read_flags(at, step);
	if (!read_amount(at, parser, &step->width, &step->width_argument))
		return false;
	if (**at == '.') {
		++*at;
		if (!read_amount(at, parser, &step->precision, &step->precision_argument))
			return false;
	}
	step->type.size = read_size(at, parser->abi.long_size);
	step->letter = **at;
	if (!step->letter || !strchr("diuxXocsp", step->letter))
		return false;
	++*at;
	step->type.is_signed = step->letter == 'd' || step->letter == 'i';
	if (step->letter == 'p') {
		step->type.size = parser->abi.long_size;
		step->conversion = read_extension(at, step);
	} else if (step->letter == 's' || step->letter == 'c') {
		step->conversion = step->letter == 's' ? CONVERT_STRING : CONVERT_CHARACTER;
	} else {
		step->conversion = integer_conversion(step);
	}
	return (step->argument = next_argument(parser));
}

/* Parses the literal text up to the next conversion. */
static bool read_literal_text(const char **at, struct expression_parser *parser,
			      struct print_step *step)
{
	SCOPED_BUFFER text = { 0 };

	for (; **at && (**at != '%' || (*at)[1] == '%'); *at += **at == '%' ? 2 : 1)
		put_u8(&text, **at);
	step->text_size = text.size;
	put_repeated(&text, 0, STEP_TEXT_CHUNK);
	step->text = text.failed ? NULL : arena_copy(parser->arena, text.data, text.size);
	parser->out_of_memory |= !step->text;
	return step->text;
}

static struct direct_load plan_load(const struct print_step *step)
{
	const struct field *field = step->argument ? &step->argument->field : NULL;

	if (step->conversion > CONVERT_PLAIN_HEX || step->argument->operation != OP_NUMBER_FIELD ||
	    field->swap || BYTE_ORDER != LITTLE_ENDIAN || field->offset < 8)
		return (struct direct_load){ .end = UINT64_MAX };
	unsigned size = MIN(field->number_size, step->type.size);

	return (struct direct_load){
		.end = (uint64_t)field->offset + field->number_size,
		.mask = c_convert(
			c_convert(-1, (struct c_type){ field->number_size, field->is_signed }),
			step->type),
		.left = 8 * (field->number_size - size),
		.right = 64 - 8 * size,
	};
}

static bool is_printable(const struct print_step *step)
{
	for (size_t i = 0; i < step->text_size; i++)
		if (step->text[i] < ' ' || step->text[i] > '~')
			return false;
	return step->conversion <= CONVERT_INTEGER || step->conversion == CONVERT_POINTER ||
	       step->conversion == CONVERT_NOTHING;
}

bool print_format_compile(struct print_format *format, struct expression_parser *parser)
{
	const struct expression *pattern = expression_parse(parser);
	SCOPED_BUFFER steps = { 0 };

	if (!pattern || pattern->operation != OP_LITERAL)
		return false;
	format->is_printable = true;
	for (const char *at = (const char *)pattern->literal.data; *at;) {
		struct print_step step = { .conversion = CONVERT_NOTHING, .precision = -1 };

		if (++format->step_count > MAX_STEPS || !read_literal_text(&at, parser, &step))
			return false;
		if (*at && !(at++, read_conversion(&at, parser, &step)))
			return false;
		step.load = plan_load(&step);
		if (step.conversion != CONVERT_NOTHING)
			format->direct_end = MAX(format->direct_end, step.load.end);
		format->direct_room += print_step_room(&step);
		format->is_printable &= is_printable(&step);
		put_bytes(&steps, &step, sizeof step);
	}
	format->steps = arena_copy(parser->arena, buffer_string(&steps), steps.size);
	parser->out_of_memory |= steps.failed || !format->steps;
	return !parser->out_of_memory &&
	       (parser->token.kind == TOKEN_END || token_is(parser->token, ","));
}
