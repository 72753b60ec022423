/* Finds a pclntab in an ELF file, and what it lacks in the runtime's moduledata. */
#include "symbol/go/layout.h"

enum {
	HEADER_SIZE = 8, /* before the words */
	/* In words. The field gofunc has moved, so each place near its own is tried. */
	MODULE_TEXT = 22,
	MODULE_FIRST_GOFUNC = 36,
	MODULE_WORDS = 48,
	TREES_TO_CHECK = 16,
	MAX_TREE_SIZE = 256 * KIB,
};

bool elf_is_go(const struct elf_file *elf)
{
	return elf_section_named(elf, ".gopclntab") || elf_section_named(elf, ".note.go.buildid") ||
	       elf_section_named(elf, ".go.buildinfo");
}

static size_t word_size(const struct pclntab *table)
{
	return table->is_64 ? 8 : 4;
}

static bool take_header(struct pclntab *table, struct cursor *c)
{
	static const uint32_t magics[] = { [GO_1_2] = 0xfffffffb,
					   [GO_1_16] = 0xfffffffa,
					   [GO_1_18] = 0xfffffff0,
					   [GO_1_20] = 0xfffffff1 };
	uint32_t magic = take_u32(c);
	uint16_t padding = take_u16(c);

	table->quantum = take_u8(c);
	for (table->version = 0; table->version < ARRAY_SIZE(magics); table->version++)
		if (magic == magics[table->version])
			return !padding && table->quantum && table->quantum <= 4 &&
			       take_u8(c) == word_size(table);
	return false;
}

/* All its offsets are from its start, and its list of files comes after the index. */
static void divide_old_table(struct pclntab *table, struct cursor whole, struct cursor c)
{
	table->names = table->files = table->programs = table->functions = whole;
	table->index = go_bytes_from(whole, c.at);
	take_array(&c, table->function_count, 2 * word_size(table));
	take_word(&c, table->is_64);
	table->units = go_bytes_from(whole, take_u32(&c));
}

static bool divide_table(struct pclntab *table, struct cursor whole)
{
	struct cursor *parts[] = { &table->names, &table->units, &table->files, &table->programs,
				   &table->functions };
	struct cursor c = whole;
	struct go_function last;

	if (!take_header(table, &c))
		return false;
	table->function_count = take_word(&c, table->is_64);
	table->text = 0;
	if (table->version == GO_1_2) {
		divide_old_table(table, whole, c);
	} else {
		take_word(&c, table->is_64); /* the number of files */
		if (table->version >= GO_1_18)
			table->text = take_word(&c, table->is_64);
		for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
			*parts[i] = go_bytes_from(whole, take_word(&c, table->is_64));
		table->index = table->functions;
	}
	return !c.failed && table->function_count &&
	       pclntab_function_at(table, table->function_count - 1, &last);
}

/* Returns the table's address, or 0. In a PIE, another linker merges it into a larger section. */
static uint64_t load_table(struct pclntab *table, const struct elf_file *elf)
{
	const struct elf_section *section = elf_section_named(elf, ".gopclntab")
						    ?: elf_section_named(elf, ".data.rel.ro.gopclntab")
						    ?: elf_section_named(elf, ".data.rel.ro");

	if (!section || !elf_read_bytes(elf, section->offset, section->size, &table->bytes))
		return 0;
	for (size_t at = 0; at + HEADER_SIZE < table->bytes.size; at += word_size(table))
		if (load_u32(table->bytes.data + at, elf->swap) >= 0xfffffff0 &&
		    divide_table(table, go_bytes_from(elf_cursor(elf, &table->bytes), at)))
			return section->address + at;
	return 0;
}

/* Some linkers leave a pointer zero, and give its value only as the addend of its relocation. */
static void apply_addends(const struct elf_file *elf, const struct elf_section *target,
			  struct buffer *bytes)
{
	SCOPED_BUFFER entries = { 0 };

	array_for (section, &elf->sections) {
		if (!elf->is_64 || section->type != SHT_RELA ||
		    !elf_read_bytes(elf, section->offset, section->size, &entries))
			continue;
		for (struct cursor c = elf_cursor(elf, &entries); cursor_left(&c) && !c.failed;) {
			uint64_t at = take_u64(&c) - target->address;
			uint64_t info = take_u64(&c), addend = take_u64(&c);

			if (!ELF64_R_SYM(info) && at < bytes->size && bytes->size - at >= 8)
				store_u64(bytes->data + at, addend, elf->swap);
		}
	}
}

/* It starts with a pointer to the table, and one into it. */
static bool search_for_module(const struct pclntab *table, uint64_t address, struct cursor c,
			      uint64_t words[MODULE_WORDS])
{
	for (words[1] = 0; cursor_left(&c) && !c.failed;) {
		words[0] = words[1];
		words[1] = take_word(&c, table->is_64);
		if (words[0] != address || words[1] - address > table->bytes.size)
			continue;
		for (size_t i = 2; i < MODULE_WORDS; i++)
			words[i] = take_word(&c, table->is_64);
		return true;
	}
	return false;
}

static bool read_module(const struct pclntab *table, const struct elf_file *elf, uint64_t address,
			uint64_t words[MODULE_WORDS])
{
	const struct elf_section *section =
		elf_section_named(elf, ".go.module") ?: elf_section_named(elf, ".noptrdata");
	SCOPED_BUFFER bytes = { 0 };

	if (!section || !elf_read_bytes(elf, section->offset, section->size, &bytes))
		return false;
	if (search_for_module(table, address, elf_cursor(elf, &bytes), words))
		return true;
	apply_addends(elf, section, &bytes);
	return search_for_module(table, address, elf_cursor(elf, &bytes), words);
}

/* Reads up to `size` bytes, as far as their segment goes. */
static bool read_at_address(const struct elf_file *elf, uint64_t address, uint64_t size,
			    struct buffer *into)
{
	array_for (segment, &elf->segments) {
		uint64_t at = address - segment->address;

		if (segment->type == PT_LOAD && at < segment->size)
			return elf_read_bytes(elf, segment->offset + at,
					      MIN(size, segment->size - at), into);
	}
	return false;
}

static bool starts_tree(const struct pclntab *table, const struct go_function *function,
			struct cursor tree)
{
	struct go_inlined_call call = pclntab_take_inlined_call(table, &tree);

	return !tree.failed && call.call_offset < function->end - function->start && call.name &&
	       call.name < table->names.size && !table->names.data[call.name - 1];
}

static bool is_funcdata_base(const struct pclntab *table, const struct elf_file *elf, uint64_t base)
{
	SCOPED_BUFFER bytes = { 0 };
	struct go_function function;
	size_t checked = 0;

	for (uint64_t i = 0; checked < TREES_TO_CHECK && i < table->function_count; i++) {
		if (!pclntab_function_at(table, i, &function) || !function.has_tree)
			continue;
		if (!read_at_address(elf, base + function.tree, MAX_INLINED_CALL_SIZE, &bytes) ||
		    !starts_tree(table, &function, elf_cursor(elf, &bytes)))
			return false;
		checked++;
	}
	return true;
}

static void load_trees(struct pclntab *table, const struct elf_file *elf, uint64_t base)
{
	uint64_t first = UINT64_MAX, last = 0;
	struct go_function function;

	for (uint64_t i = 0; i < table->function_count; i++)
		if (pclntab_function_at(table, i, &function) && function.has_tree) {
			first = MIN(first, function.tree);
			last = MAX(last, function.tree);
		}
	table->funcdata_base = base;
	table->trees_address = base + first;
	if (first <= last)
		read_at_address(elf, base + first, last - first + MAX_TREE_SIZE, &table->trees);
}

/* From Go 1.26, only the moduledata says where the text starts. */
static bool load_rest(struct pclntab *table, const struct elf_file *elf, uint64_t address)
{
	uint64_t words[MODULE_WORDS];

	if (table->version < GO_1_18) {
		load_trees(table, elf, 0);
		return true;
	}
	if (!read_module(table, elf, address, words))
		return table->text;
	table->text = table->text ?: words[MODULE_TEXT];
	for (size_t i = MODULE_FIRST_GOFUNC; i < MODULE_WORDS && !table->trees.size; i++)
		if (is_funcdata_base(table, elf, words[i]))
			load_trees(table, elf, words[i]);
	return true;
}

struct pclntab *pclntab_new(const struct elf_file *elf)
{
	struct pclntab *table = calloc(1, sizeof *table);

	if (!table)
		return NULL;
	table->is_64 = elf->is_64;
	uint64_t address = load_table(table, elf);

	if (address && load_rest(table, elf, address))
		return table;
	pclntab_free(table);
	return NULL;
}

void pclntab_free(struct pclntab *table)
{
	if (!table)
		return;
	buffer_free(&table->bytes);
	buffer_free(&table->trees);
	free(table);
}
