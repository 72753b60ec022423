#include "tracepoint/field.h"

#include "base/digits.h"

/* A sample's raw data is inside one record, which bounds offsets and sizes. */
enum { MAX_EXTENT = 65535 };

static bool read_property(const char *properties, const char *key, uint32_t *value)
{
	const char *at = strstr(properties, key);
	char *end;

	if (!at)
		return false;
	at += strlen(key);
	unsigned long number = strtoul(at, &end, 10);
	*value = number;
	return end != at && number <= MAX_EXTENT;
}

static bool is_number_size(unsigned long size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* The parts of a declaration such as "const char *name[4]". */
struct field_declaration {
	const char *type;
	size_t type_length;
	const char *name;
	bool is_array;
	unsigned long count; /* 0 unless the brackets hold a plain number */
};

static bool split_declaration(char *text, struct field_declaration *parts)
{
	char *end = text + strlen(text);

	*parts = (struct field_declaration){ .type = text + strspn(text, " ") };
	while (end > text && end[-1] == ' ')
		end--;
	while (end > text && end[-1] == ']') {
		char *open = memrchr(text, '[', end - text), *after;

		if (!open)
			return false;
		unsigned long count = strtoul(open + 1, &after, 0);
		parts->count = parts->is_array || after != end - 1 ? 0 : count;
		parts->is_array = true;
		end = open;
	}
	char *name = end;
	while (name > text && is_identifier_char(name[-1]))
		name--;
	if (name == end)
		return false;
	parts->name = name;
	parts->type_length = name - parts->type;
	*end = 0;
	return true;
}

static bool type_has(const struct field_declaration *parts, const char *word)
{
	return memmem(parts->type, parts->type_length, word, strlen(word));
}

static enum field_place place_of(const struct field_declaration *parts, uint32_t size)
{
	if (size == 4 && type_has(parts, "__data_loc"))
		return FIELD_DATA_LOC;
	if (size == 4 && type_has(parts, "__rel_loc"))
		return FIELD_REL_LOC;
	return size ? FIELD_FIXED : FIELD_TAIL;
}

static uint8_t element_size(const struct field *field, const struct field_declaration *parts,
			    uint8_t long_size)
{
	uint32_t total = field->place == FIELD_FIXED ? field->size : 0;
	struct c_type type;

	if (parts->count && total % parts->count == 0 && is_number_size(total / parts->count))
		return total / parts->count;
	if (c_type_parse(parts->type, parts->type_length, long_size, &type) &&
	    total % type.size == 0)
		return type.size;
	return type_has(parts, "cpumask_t") ? long_size : 1;
}

bool field_parse(struct field *field, char *line, struct kernel_abi abi)
{
	char *properties = strchr(line, ';');
	struct field_declaration parts;
	uint32_t is_signed = 0;

	*field = (struct field){ .swap = abi.swap };
	if (!properties)
		return false;
	*properties++ = 0;
	if (!split_declaration(line, &parts) ||
	    !read_property(properties, "offset:", &field->offset) ||
	    !read_property(properties, "size:", &field->size))
		return false;
	field->name = parts.name;
	field->is_signed = read_property(properties, "signed:", &is_signed) && is_signed;
	field->is_address =
		!field->is_signed && (type_has(&parts, "*") || type_has(&parts, "long"));
	field->place = place_of(&parts, field->size);
	if (field->place == FIELD_FIXED && !parts.is_array && is_number_size(field->size)) {
		field->kind = FIELD_NUMBER;
		field->number_size = field->size;
		return true;
	}
	field->number_size = element_size(field, &parts, abi.long_size);
	bool is_text = field->number_size == 1 && type_has(&parts, "char") &&
		       !type_has(&parts, "unsigned");
	field->kind = is_text ? FIELD_TEXT : FIELD_ARRAY;
	return true;
}

struct field_bytes field_bytes(const struct field *field, const uint8_t *raw, size_t raw_size)
{
	static const uint8_t nothing[1];
	size_t start = field->offset, size = field->place == FIELD_TAIL ? raw_size : field->size;

	if (field->place >= FIELD_DATA_LOC && start + 4 <= raw_size) {
		uint32_t location = load_u32(raw + start, field->swap);

		start = (location & 0xffff) + (field->place == FIELD_REL_LOC ? start + 4 : 0);
		size = location >> 16;
	} else if (field->place >= FIELD_DATA_LOC) {
		start = raw_size;
	}
	if (start >= raw_size)
		return (struct field_bytes){ .data = nothing };
	return (struct field_bytes){ .data = raw + start, .size = MIN(size, raw_size - start) };
}

struct field_bytes field_text(const struct field *field, const uint8_t *raw, size_t raw_size)
{
	struct field_bytes text = field_bytes(field, raw, raw_size);

	text.size = strnlen((const char *)text.data, text.size);
	return text;
}

static void put_number(struct buffer *b, const struct field *field, uint64_t value)
{
	if (field->is_address)
		put_0x_hex(b, value);
	else if (field->is_signed)
		put_signed(b, value);
	else
		put_decimal(b, value);
}

void put_field_value(struct buffer *b, const struct field *field, const uint8_t *raw,
		     size_t raw_size)
{
	struct field_bytes bytes;

	switch (field->kind) {
	case FIELD_NUMBER:
		put_number(b, field, field_number(field, raw, raw_size));
		break;
	case FIELD_TEXT:
		bytes = field_text(field, raw, raw_size);
		put_bytes(b, bytes.data, bytes.size);
		break;
	case FIELD_ARRAY:
		bytes = field_bytes(field, raw, raw_size);
		put_u8(b, '[');
		for (size_t at = 0; at + field->number_size <= bytes.size;
		     at += field->number_size) {
			put_text(b, at ? ", " : "");
			put_number(b, field, field_load(field, bytes.data + at));
		}
		put_u8(b, ']');
		break;
	}
}
