#include "format/foreign_symbols.h"

#include "base/leb128.h"

enum { SIMPLEPERF_MODULE = 1, SIMPLEPERF_ELF = 2, HIPERF_ELF = 2 };

struct walk {
	foreign_symbol_visitor *visit;
	void *context;
	struct cursor path;
	uint64_t shift; /* from the file's addresses to offsets */
};

static struct cursor over_text(const char *text)
{
	return cursor_over(text, strlen(text), false);
}

static bool give(const struct walk *w, uint64_t address, uint64_t size, struct cursor name)
{
	struct foreign_symbol symbol = { w->path, name, address + w->shift, size };

	return !name.size || w->visit(w->context, &symbol);
}

/* Each file names one address, and where that lies. Old versions leave out where. */
static uint64_t simpleperf_shift(uint64_t kind, uint64_t address, uint64_t offset)
{
	if (kind != SIMPLEPERF_ELF && kind != SIMPLEPERF_MODULE)
		return 0;
	return (offset == UINT64_MAX ? 0 : offset) - address;
}

/* u32 count, and for each symbol: u64 address, u32 size, name. A NULL walk only steps over them. */
static bool take_symbols(const struct walk *w, struct cursor *c,
			 const char *(*take_name)(struct cursor *))
{
	for (uint32_t left = take_u32(c); left && !c->failed; left--) {
		uint64_t address = take_u64(c), size = take_u32(c);
		const char *name = take_name(c);

		if (w && !give(w, address, size, over_text(name)))
			return false;
	}
	return true;
}

static bool walk_simpleperf_file(struct walk *w, struct cursor c)
{
	w->path = over_text(take_string(&c));
	uint32_t kind = take_u32(&c);
	uint64_t address = take_u64(&c);
	struct cursor after = c;

	take_symbols(NULL, &after, take_string);
	w->shift = simpleperf_shift(kind, address, take_u64(&after));
	return take_symbols(w, &c, take_string);
}

/* A field of a protocol buffer. These messages hold only numbers and runs of bytes. */
struct proto_field {
	uint64_t tag, number;
	struct cursor bytes;
};

static bool take_field(struct cursor *c, struct proto_field *field)
{
	enum { WIRE_NUMBER = 0, WIRE_BYTES = 2 };
	uint64_t key = take_uleb(c);

	*field = (struct proto_field){ .tag = key >> 3, .number = take_uleb(c) };
	if (key % 8 == WIRE_BYTES)
		field->bytes = take_part(c, field->number);
	return !c->failed && (key % 8 == WIRE_NUMBER || key % 8 == WIRE_BYTES);
}

/* Zeroed if the message lacks it, as the format means it. */
static struct proto_field find_field(struct cursor message, uint64_t tag)
{
	for (struct proto_field field; take_field(&message, &field);)
		if (field.tag == tag)
			return field;
	return (struct proto_field){ 0 };
}

static bool walk_simpleperf_message(struct walk *w, struct cursor c)
{
	enum { FILE_PATH = 1, FILE_KIND, FILE_ADDRESS, FILE_SYMBOL, FILE_ELF = 6, FILE_MODULE };
	enum { SYMBOL_ADDRESS = 1, SYMBOL_SIZE, SYMBOL_NAME };
	enum { PLACE_OFFSET = 1 };
	uint64_t kind = find_field(c, FILE_KIND).number;
	struct cursor place = find_field(c, kind == SIMPLEPERF_ELF ? FILE_ELF : FILE_MODULE).bytes;

	w->path = find_field(c, FILE_PATH).bytes;
	w->shift = simpleperf_shift(kind, find_field(c, FILE_ADDRESS).number,
				    find_field(place, PLACE_OFFSET).number);
	for (struct proto_field field; take_field(&c, &field);)
		if (field.tag == FILE_SYMBOL &&
		    !give(w, find_field(field.bytes, SYMBOL_ADDRESS).number,
			  find_field(field.bytes, SYMBOL_SIZE).number,
			  find_field(field.bytes, SYMBOL_NAME).bytes))
			return false;
	return true;
}

static bool walk_sized_entries(struct walk *w, struct cursor c,
			       bool (*walk_entry)(struct walk *, struct cursor))
{
	while (cursor_left(&c) && !c.failed)
		if (!walk_entry(w, take_part(&c, take_u32(&c))))
			return false;
	return true;
}

static bool walk_hiperf_files(struct walk *w, struct cursor c)
{
	for (uint32_t left = take_u32(&c); left && !c.failed; left--) {
		w->path = over_text(take_feature_string(&c));
		uint32_t kind = take_u32(&c);
		uint64_t address = take_u64(&c), offset = take_u64(&c);

		take_feature_string(&c); /* the build-id */
		w->shift = kind == HIPERF_ELF ? offset - address : 0;
		if (!take_symbols(w, &c, take_feature_string))
			return false;
	}
	return true;
}

bool visit_foreign_symbols(const struct metadata *metadata, foreign_symbol_visitor *visit,
			   void *context)
{
	const struct cursor *features = metadata->features;
	struct walk w = { visit, context };

	return walk_sized_entries(&w, features[FEATURE_SIMPLEPERF_FILE], walk_simpleperf_file) &&
	       walk_sized_entries(&w, features[FEATURE_SIMPLEPERF_FILE2],
				  walk_simpleperf_message) &&
	       walk_hiperf_files(&w, features[FEATURE_HIPERF_FILES_SYMBOL]);
}
