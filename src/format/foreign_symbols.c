#include "format/foreign_symbols.h"

#include "base/leb128.h"

enum { SIMPLEPERF_MODULE = 1, SIMPLEPERF_ELF = 2, HIPERF_ELF = 2 };

struct foreign_symbol_parser {
	foreign_symbol_visitor *visit;
	void *context;
	struct cursor path;
	uint64_t bias; /* added to a vaddr to get a file offset */
};

static struct cursor cursor_over_string(const char *text)
{
	return cursor_over(text, strlen(text), false);
}

static bool emit_symbol(const struct foreign_symbol_parser *p, uint64_t address, uint64_t size,
			struct cursor name)
{
	struct foreign_symbol symbol = {
		.path = p->path,
		.name = name,
		.start = address + p->bias,
		.size = size,
	};

	return !name.size || p->visit(p->context, &symbol);
}

/* Each file entry gives one vaddr and its file offset. Old versions omit the offset. */
static uint64_t simpleperf_bias(uint64_t kind, uint64_t address, uint64_t offset)
{
	if (kind != SIMPLEPERF_ELF && kind != SIMPLEPERF_MODULE)
		return 0;
	return (offset == UINT64_MAX ? 0 : offset) - address;
}

/* The layout is a u32 count, then for each symbol a u64 address, a u32 size and a name. With a NULL
 * parser, the symbols are only skipped. */
static bool take_symbols(const struct foreign_symbol_parser *p, struct cursor *c,
			 const char *(*take_name)(struct cursor *))
{
	for (uint32_t left = take_u32(c); left && !c->failed; left--) {
		uint64_t address = take_u64(c), size = take_u32(c);
		const char *name = take_name(c);

		if (p && !emit_symbol(p, address, size, cursor_over_string(name)))
			return false;
	}
	return true;
}

static bool parse_simpleperf_file(struct foreign_symbol_parser *p, struct cursor c)
{
	p->path = cursor_over_string(take_string(&c));
	uint32_t kind = take_u32(&c);
	uint64_t address = take_u64(&c);
	struct cursor after = c;

	take_symbols(NULL, &after, take_string);
	p->bias = simpleperf_bias(kind, address, take_u64(&after));
	return take_symbols(p, &c, take_string);
}

/* A protobuf field. These messages have only varint and length-delimited fields. */
struct simpleperf_proto_field {
	uint64_t tag, number;
	struct cursor bytes;
};

static bool take_field(struct cursor *c, struct simpleperf_proto_field *field)
{
	enum { WIRE_VARINT = 0, WIRE_BYTES = 2 };
	uint64_t key = take_uleb(c);

	*field = (struct simpleperf_proto_field){ .tag = key >> 3, .number = take_uleb(c) };
	if (key % 8 == WIRE_BYTES)
		field->bytes = take_part(c, field->number);
	return !c->failed && (key % 8 == WIRE_VARINT || key % 8 == WIRE_BYTES);
}

/* Returns a zeroed field if the message lacks it, which is protobuf's default value. */
static struct simpleperf_proto_field find_field(struct cursor message, uint64_t tag)
{
	for (struct simpleperf_proto_field field; take_field(&message, &field);)
		if (field.tag == tag)
			return field;
	return (struct simpleperf_proto_field){ 0 };
}

static bool parse_simpleperf_message(struct foreign_symbol_parser *p, struct cursor c)
{
	enum { FILE_PATH = 1, FILE_KIND, FILE_ADDRESS, FILE_SYMBOL, FILE_ELF = 6, FILE_MODULE };
	enum { SYMBOL_ADDRESS = 1, SYMBOL_SIZE, SYMBOL_NAME };
	enum { INFO_FILE_OFFSET = 1 };
	uint64_t kind = find_field(c, FILE_KIND).number;
	struct cursor type_info =
		find_field(c, kind == SIMPLEPERF_ELF ? FILE_ELF : FILE_MODULE).bytes;

	p->path = find_field(c, FILE_PATH).bytes;
	p->bias = simpleperf_bias(kind, find_field(c, FILE_ADDRESS).number,
				  find_field(type_info, INFO_FILE_OFFSET).number);
	for (struct simpleperf_proto_field field; take_field(&c, &field);)
		if (field.tag == FILE_SYMBOL &&
		    !emit_symbol(p, find_field(field.bytes, SYMBOL_ADDRESS).number,
				 find_field(field.bytes, SYMBOL_SIZE).number,
				 find_field(field.bytes, SYMBOL_NAME).bytes))
			return false;
	return true;
}

static bool parse_sized_entries(struct foreign_symbol_parser *p, struct cursor c,
				bool (*parse_entry)(struct foreign_symbol_parser *, struct cursor))
{
	while (cursor_left(&c) && !c.failed)
		if (!parse_entry(p, take_part(&c, take_u32(&c))))
			return false;
	return true;
}

static bool parse_hiperf_files(struct foreign_symbol_parser *p, struct cursor c)
{
	for (uint32_t left = take_u32(&c); left && !c.failed; left--) {
		p->path = cursor_over_string(take_feature_string(&c));
		uint32_t kind = take_u32(&c);
		uint64_t address = take_u64(&c), offset = take_u64(&c);

		take_feature_string(&c); /* the build-id */
		p->bias = kind == HIPERF_ELF ? offset - address : 0;
		if (!take_symbols(p, &c, take_feature_string))
			return false;
	}
	return true;
}

bool visit_foreign_symbols(const struct metadata *metadata, foreign_symbol_visitor *visit,
			   void *context)
{
	const struct cursor *features = metadata->features;
	struct foreign_symbol_parser p = { .visit = visit, .context = context };

	return parse_sized_entries(&p, features[FEATURE_SIMPLEPERF_FILE], parse_simpleperf_file) &&
	       parse_sized_entries(&p, features[FEATURE_SIMPLEPERF_FILE2],
				   parse_simpleperf_message) &&
	       parse_hiperf_files(&p, features[FEATURE_HIPERF_FILES_SYMBOL]);
}
