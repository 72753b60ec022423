/* Runs a compiled print format over a sample. */
#include "base/digits.h"
#include "tracepoint/pointee.h"
#include "tracepoint/print_format.h"

/* A format can repeat a long field many times, so a sample's text is truncated at this length. */
enum { MAX_TEXT = 512 * 1024 };

/* A step's width and precision, evaluated for one sample. */
struct conversion_width {
	size_t width;
	int precision;
	bool left;
};

static int amount(int written, const struct expression *star, const struct eval_context *ctx)
{
	int value = star ? (int)expression_number(star, ctx) : written;

	return MAX(value, -MAX_CONVERSION);
}

static struct conversion_width evaluate_widths(const struct print_step *step,
					       const struct eval_context *ctx)
{
	int width = amount(step->width, step->width_argument, ctx);

	return (struct conversion_width){
		.width = MIN(abs(width), MAX_CONVERSION),
		.precision = amount(step->precision, step->precision_argument, ctx),
		.left = step->left || width < 0,
	};
}

static uint8_t *write_octal(uint8_t *to, uint64_t value)
{
	for (int shift = (63 - __builtin_clzll(value | 1)) / 3 * 3; shift >= 0; shift -= 3)
		*to++ = '0' + (value >> shift & 7);
	return to;
}

static size_t write_digits(uint8_t *digits, uint64_t value, char letter)
{
	if (letter == 'o')
		return write_octal(digits, value) - digits;
	if (letter != 'x' && letter != 'X')
		return write_decimal(digits, value) - digits;
	size_t count = write_hex(digits, value) - digits;
	for (size_t i = 0; letter == 'X' && i < count; i++)
		digits[i] -= digits[i] >= 'a' ? 'a' - 'A' : 0;
	return count;
}

static const char *integer_prefix(const struct print_step *step, uint64_t value)
{
	if (step->type.is_signed)
		return (int64_t)value < 0 ? "-" : step->plus ? "+" : step->space ? " " : "";
	if (!step->alternate || !value || step->letter == 'u')
		return "";
	return step->letter == 'o' ? "0" : step->letter == 'x' ? "0x" : "0X";
}

static void put_integer(struct buffer *b, const struct print_step *step,
			struct conversion_width widths, uint64_t value)
{
	const char *prefix = integer_prefix(step, value);
	uint8_t digits[DIGITS_ROOM];
	size_t count = write_digits(digits, *prefix == '-' ? -value : value, step->letter);
	ptrdiff_t min = MIN(widths.precision, MAX_CONVERSION);

	if (min < 0 && step->zeros && !widths.left)
		min = (ptrdiff_t)widths.width - (ptrdiff_t)strlen(prefix);
	put_text(b, prefix);
	if (min > (ptrdiff_t)count)
		put_repeated(b, '0', min - count);
	put_bytes(b, digits, count);
}

static void put_function(struct buffer *b, const struct print_step *step, uint64_t address,
			 const struct kernel_symbolizer *symbolizer)
{
	uint64_t start = 0;
	const char *name =
		symbolizer ? symbolizer->name(symbolizer->context, address, &start) : NULL;

	if (!name) {
		put_0x_hex(b, address);
		return;
	}
	put_text(b, name);
	if (*step->extension != 's' && *step->extension != 'f') {
		put_u8(b, '+');
		put_0x_hex(b, address - start);
	}
}

static void put_pointer(struct buffer *b, uint64_t address)
{
	if (address)
		put_0x_hex(b, address);
	else
		put_text(b, "(nil)");
}

/* Pads the text appended since `start` to the field width. */
static void pad(struct buffer *b, size_t start, struct conversion_width widths)
{
	size_t size = b->size - start;

	if (size >= widths.width)
		return;
	put_repeated(b, ' ', widths.width - size);
	if (widths.left || b->failed)
		return;
	memmove(b->data + b->size - size, b->data + start, size);
	memset(b->data + start, ' ', widths.width - size);
}

static ALWAYS_INLINE uint64_t argument_of(const struct print_step *step,
					  const struct eval_context *ctx)
{
	return c_convert(expression_number(step->argument, ctx), step->type);
}

static NOINLINE void put_conversion(struct buffer *b, const struct print_step *step,
				    const struct eval_context *ctx,
				    const struct kernel_symbolizer *symbolizer)
{
	struct conversion_width widths = evaluate_widths(step, ctx);
	size_t start = b->size;

	switch (step->conversion) {
	case CONVERT_STRING:
		put_expression_string(b, step->argument, ctx);
		if (widths.precision >= 0 && !b->failed)
			b->size = MIN(b->size, start + widths.precision);
		break;
	case CONVERT_CHARACTER: {
		uint8_t character = argument_of(step, ctx);
		put_bytes(b, &character, character != 0);
		break;
	}
	case CONVERT_POINTER:
		put_pointer(b, argument_of(step, ctx));
		break;
	case CONVERT_FUNCTION:
		put_function(b, step, argument_of(step, ctx), symbolizer);
		break;
	case CONVERT_POINTEE:
		put_pointee(b, step->extension, expression_bytes(step->argument, ctx), widths.width,
			    ctx->abi);
		/* For these two, the width is the size of the data, not a field width. */
		if (*step->extension == 'h' || *step->extension == 'b')
			return;
		break;
	default:
		put_integer(b, step, widths, argument_of(step, ctx));
	}
	pad(b, start, widths);
}

static ALWAYS_INLINE uint8_t *write_plain(uint8_t *to, const struct print_step *step,
					  uint64_t value)
{
	/* Flags, fds and return values are often one digit, which is the same in any base. */
	if (value < 10 && step->width <= 1) {
		*to = '0' + value;
		return to + 1;
	}
	if (step->conversion == CONVERT_PLAIN_HEX)
		return write_hex_digits(to, value, MAX(hex_length(value), (unsigned)step->width));
	return step->conversion == CONVERT_PLAIN_SIGNED ? write_signed(to, value)
							: write_decimal(to, value);
}

static ALWAYS_INLINE uint64_t load_directly(const struct direct_load *load, const uint8_t *raw)
{
	return (int64_t)(load_u64(raw + load->end - 8, false) << load->left) >> load->right &
	       load->mask;
}

static ALWAYS_INLINE uint8_t *write_literal(uint8_t *to, const struct print_step *step)
{
	const uint8_t *text = step->text;
	size_t size = step->text_size, at = 0;

	do
		memcpy(to + at, text + at, STEP_TEXT_CHUNK);
	while (unlikely((at += STEP_TEXT_CHUNK) < size));
	return to + size;
}

/* Puts this step, and the next ones while they load directly and fit. Returns the one after. */
static const struct print_step *put_steps(struct buffer *b, const struct print_step *step,
					  const struct print_step *last,
					  const struct eval_context *ctx,
					  const struct kernel_symbolizer *symbolizer)
{
	const uint8_t *raw = ctx->raw;
	size_t raw_size = ctx->raw_size;
	uint8_t *to = buffer_room(b, print_step_room(step));

	if (unlikely(!to))
		return last;
	if (step->load.end > raw_size) {
		to = write_literal(to, step);
		if (step->conversion <= CONVERT_PLAIN_HEX)
			to = write_plain(to, step, argument_of(step, ctx));
		b->size = to - b->data;
		if (step->conversion > CONVERT_PLAIN_HEX && step->conversion != CONVERT_NOTHING)
			put_conversion(b, step, ctx, symbolizer);
		return step + 1;
	}
	const uint8_t *end = b->data + b->capacity;

	do
		to = write_plain(write_literal(to, step), step, load_directly(&step->load, raw));
	while (++step < last && step->load.end <= raw_size &&
	       (size_t)(end - to) > print_step_room(step));
	b->size = to - b->data;
	return step;
}

static NOINLINE void put_raw_fields(struct buffer *b, const struct tracepoint *tracepoint,
				    const uint8_t *raw, size_t raw_size)
{
	size_t end = b->size + MAX_TEXT;

	for (size_t i = tracepoint->common_count; i < tracepoint->field_count && b->size < end;
	     i++) {
		put_text(b, i > tracepoint->common_count ? " " : "");
		put_text(b, tracepoint->fields[i].name);
		put_u8(b, '=');
		put_field_value(b, &tracepoint->fields[i], raw, raw_size);
	}
}

static NOINLINE void put_evaluated(struct buffer *b, const struct print_format *format,
				   const uint8_t *raw, size_t raw_size,
				   const struct kernel_symbolizer *symbolizer)
{
	const struct eval_context ctx = {
		.raw = raw,
		.raw_size = raw_size,
		.abi = format->abi,
		.kernel_strings = format->kernel_strings,
	};
	const struct print_step *step = format->steps, *last = step + format->step_count;

	for (size_t end = b->size + MAX_TEXT; step < last && b->size < end;)
		step = put_steps(b, step, last, &ctx, symbolizer);
}

/* The busiest tracepoints, those of system calls, only print their fields as numbers. */
static void put_direct(struct buffer *b, const struct print_format *format, const uint8_t *raw)
{
	const struct print_step *step = format->steps, *last = step + format->step_count;
	uint8_t *to = buffer_room(b, format->direct_room);

	if (unlikely(!to))
		return;
	for (; step < last; step++) {
		to = write_literal(to, step);
		if (step->conversion != CONVERT_NOTHING)
			to = write_plain(to, step, load_directly(&step->load, raw));
	}
	b->size = to - b->data;
}

void put_tracepoint_text(struct buffer *b, const struct tracepoint *tracepoint, const uint8_t *raw,
			 size_t raw_size, const struct kernel_symbolizer *symbolizer)
{
	const struct print_format *format = tracepoint->print_format;

	if (!format)
		put_raw_fields(b, tracepoint, raw, raw_size);
	else if (format->direct_end <= raw_size && format->direct_room <= MAX_TEXT)
		put_direct(b, format, raw);
	else
		put_evaluated(b, format, raw, raw_size, symbolizer);
}

bool tracepoint_text_is_printable(const struct tracepoint *tracepoint)
{
	return tracepoint->print_format && tracepoint->print_format->is_printable;
}
