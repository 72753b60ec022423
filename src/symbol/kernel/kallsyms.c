#include "symbol/kernel/kallsyms.h"

#include <stdio.h>

#include "symbol/scan.h"

enum { MAX_FUNCTION = 256 * KIB, SMALLEST_PAGE = 4 * KIB, USUAL_LINE_SIZE = 42 };

static struct text_span span_until(const struct cursor *c, size_t end)
{
	return (struct text_span){ .text = (const char *)c->data + c->at, .size = end - c->at };
}

static bool span_is(struct text_span span, const char *text, size_t size)
{
	return span.size == size && (!size || memcmp(span.text, text, size) == 0);
}

static bool parse_line(struct cursor c, struct kallsyms_line *line)
{
	*line = (struct kallsyms_line){ .whole = span_until(&c, c.size) };
	line->address = take_hex(&c);
	line->type = take_u8(&c);
	if (!is_blank(take_u8(&c)))
		return false;
	skip_blanks(&c);

	const uint8_t *bracket =
		c.data[c.size - 1] == ']' ? memrchr(c.data + c.at, '[', cursor_left(&c)) : NULL;
	if (bracket) {
		size_t at = bracket - c.data;

		line->module = (struct text_span){ .text = (const char *)bracket + 1,
						   .size = c.size - at - 2 };
		for (c.size = at; c.size > c.at && is_blank(c.data[c.size - 1]);)
			c.size--;
	}
	line->name = span_until(&c, c.size);
	return line->name.size;
}

bool take_kallsyms_line(struct cursor *c, struct kallsyms_line *line)
{
	while (cursor_left(c))
		if (parse_line(take_line(c), line))
			return true;
	return false;
}

bool kallsyms_has_addresses(struct cursor c)
{
	/* Some kernels start with per-CPU variables, whose addresses count from 0. */
	for (struct kallsyms_line line; take_kallsyms_line(&c, &line);)
		if (line.address)
			return true;
	return false;
}

bool kallsyms_address_of(const struct buffer *text, const char *name, uint64_t *address)
{
	struct cursor c = cursor_over(text->data, text->size, false);
	size_t size = strlen(name);

	for (struct kallsyms_line line; take_kallsyms_line(&c, &line);) {
		if (span_is(line.name, name, size)) {
			*address = line.address;
			return true;
		}
	}
	return false;
}

static bool is_function(const struct kallsyms_line *line)
{
	return (line->type | 0x20) == 't' || (line->type | 0x20) == 'w';
}

static bool is_wanted(const struct kallsyms_line *line, const char *module, size_t module_size)
{
	char type = line->type | 0x20;

	if (!line->address || line->name.text[0] == '$' ||
	    (!is_function(line) && type != 'd' && type != 'b'))
		return false;
	return module ? span_is(line->module, module, module_size) : line->module.size;
}

/* kallsyms has no sizes, and a symbol must not extend across a gap into unlisted code. */
static uint64_t max_symbol_end(const struct kallsyms_line *line)
{
	return line->address + MIN(MAX_FUNCTION, UINT64_MAX - line->address);
}

/* Modules follow the image, whose lines have no "[", so a search for one can skip the image. */
static struct cursor lines_for(const struct buffer *text, const char *module)
{
	struct cursor c = cursor_over(text->data, text->size, false);

	if (c.size && (!module || *module)) {
		const uint8_t *bracket = memchr(c.data, '[', c.size);
		const uint8_t *newline = bracket ? memrchr(c.data, '\n', bracket - c.data) : NULL;

		c.at = !bracket ? c.size : newline ? (size_t)(newline + 1 - c.data) : 0;
	}
	return c;
}

void add_kallsyms(struct symbol_table *table, const struct buffer *text, const char *module)
{
	struct cursor c = lines_for(text, module);
	size_t module_size = module ? strlen(module) : 0;

	if (module && !*module)
		symbol_table_expect(table, text->size / USUAL_LINE_SIZE);
	for (struct kallsyms_line line; take_kallsyms_line(&c, &line);) {
		struct raw_symbol symbol = { .name = line.name.text,
					     .name_size = line.name.size,
					     .has_no_size = true };

		if (is_wanted(&line, module, module_size) &&
		    !symbol_table_add(table, line.address, max_symbol_end(&line), symbol))
			return;
	}
}

bool put_kallsyms(struct buffer *b, const struct buffer *text, const char *module)
{
	struct cursor c = lines_for(text, module);
	size_t module_size = strlen(module), size = b->size;

	for (struct kallsyms_line line; take_kallsyms_line(&c, &line);) {
		if (is_wanted(&line, module, module_size)) {
			put_bytes(b, line.whole.text, line.whole.size);
			put_u8(b, '\n');
		}
	}
	return b->size > size;
}

uint64_t kallsyms_text_end(const struct buffer *text, const char *module)
{
	struct cursor c = lines_for(text, module);
	size_t module_size = strlen(module);
	uint64_t last = 0;

	for (struct kallsyms_line line; take_kallsyms_line(&c, &line);)
		if (is_wanted(&line, module, module_size) && is_function(&line))
			last = MAX(last, line.address);
	return (last | (SMALLEST_PAGE - 1)) + 1;
}

bool take_loaded_module(struct cursor *c, struct loaded_module *module)
{
	while (cursor_left(c)) {
		struct cursor line = take_line(c);
		const char *text = (const char *)line.data;
		const char *blank = memchr(text, ' ', line.size);
		const char *address = memmem(text, line.size, " 0x", 3);

		if (!address)
			continue;
		snprintf(module->name, sizeof module->name, "%.*s", (int)(blank - text), text);
		module->size = strtoull(blank, NULL, 10); /* " 0x" follows, and ends the number */
		line.at = address + 1 - text;
		module->start = take_hex(&line);
		return true;
	}
	return false;
}
