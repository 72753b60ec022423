#include "symbol/elf/elf_symbols.h"

#include "symbol/elf/compressed.h"

enum { PREFETCH_DISTANCE = 16 };

static size_t entry_size(const struct elf_file *elf)
{
	return elf->is_64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

bool elf_symbols_read(struct elf_symbols *symbols, const struct elf_file *elf, uint32_t type)
{
	const struct elf_section *section = elf_section_of_type(elf, type);

	*symbols = (struct elf_symbols){ .elf = elf };
	if (!section || section->link >= elf->sections.count ||
	    !elf_read_section(elf, section, &symbols->entries) ||
	    !elf_read_section(elf, &elf->sections.items[section->link], &symbols->names))
		return false;
	symbols->count = symbols->entries.size / entry_size(elf);
	return true;
}

struct elf_symbol elf_symbol_at(const struct elf_symbols *symbols, size_t index)
{
	struct cursor c = elf_cursor(symbols->elf, &symbols->entries);
	struct elf_symbol symbol = { .name = "" };

	take_array(&c, index, entry_size(symbols->elf));
	uint32_t name = take_u32(&c);
	if (!symbols->elf->is_64) {
		symbol.value = take_u32(&c);
		symbol.size = take_u32(&c);
	}
	uint8_t info = take_u8(&c);
	symbol.type = ELF64_ST_TYPE(info);
	symbol.binding = ELF64_ST_BIND(info);
	symbol.visibility = ELF64_ST_VISIBILITY(take_u8(&c));
	symbol.section = take_u16(&c);
	if (symbols->elf->is_64) {
		symbol.value = take_u64(&c);
		symbol.size = take_u64(&c);
	}
	if (!c.failed && name < symbols->names.size)
		symbol.name = (const char *)symbols->names.data + name;
	return symbol;
}

void elf_symbols_free(struct elf_symbols *symbols)
{
	buffer_free(&symbols->entries);
	buffer_free(&symbols->names);
}

static bool is_wanted(const struct elf_file *elf, const struct elf_symbol *symbol,
		      const struct elf_section *section)
{
	if (!*symbol->name || !(section->flags & SHF_ALLOC) ||
	    (elf->type == ET_REL && strcmp(section->name, ".text") != 0))
		return false;
	/* Assembly labels count, but Arm and RISC-V mapping symbols ($x, $d) do not. */
	if (symbol->type == STT_NOTYPE)
		return (section->flags & SHF_EXECINSTR) && symbol->name[0] != '$' &&
		       symbol->visibility != STV_HIDDEN && symbol->visibility != STV_INTERNAL;
	return symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC ||
	       symbol->type == STT_OBJECT;
}

static bool add_symbol(struct symbol_table *table, const struct elf_file *elf,
		       const struct elf_symbol *symbol, const struct elf_section *section)
{
	bool has_thumb_bit = elf->machine == EM_ARM && symbol->type == STT_FUNC;
	uint64_t start = has_thumb_bit ? symbol->value & ~UINT64_C(1) : symbol->value;
	struct raw_symbol raw = {
		.name = symbol->name,
		.name_size = strlen(symbol->name),
		.rank = (symbol->type != STT_NOTYPE ? SYMBOL_TYPED : 0) |
			(symbol->binding != STB_WEAK ? SYMBOL_NOT_WEAK : 0) |
			(symbol->binding == STB_GLOBAL ? SYMBOL_GLOBAL : 0),
		.has_no_size = !symbol->size,
		.is_local_label =
			!symbol->size && symbol->type == STT_NOTYPE && symbol->binding == STB_LOCAL,
		.is_ifunc = symbol->type == STT_GNU_IFUNC,
	};

	return symbol_table_add(
		table, start,
		raw.has_no_size ? section->address + section->size : start + symbol->size, raw);
}

/* Dynamic symbols are in the order of their hashes, and their names are not. */
static ALWAYS_INLINE void prefetch_name(const struct elf_symbols *symbols, size_t index)
{
	if (index >= symbols->count)
		return;
	uint32_t name = load_u32(symbols->entries.data + index * entry_size(symbols->elf),
				 symbols->elf->swap);

	if (name >= symbols->names.size)
		return;
	__builtin_prefetch(symbols->names.data + name);
	__builtin_prefetch(symbols->names.data + MIN(name + 64, symbols->names.size));
}

/* The table is still to be given their names. */
static bool add_all(struct symbol_table *table, const struct elf_symbols *symbols)
{
	const struct elf_file *elf = symbols->elf;

	if (!array_reserve(&table->strings, table->strings.count + 1))
		return false;
	symbol_table_expect(table, symbols->count);
	for (size_t i = 0; i < symbols->count; i++) {
		struct elf_symbol symbol = elf_symbol_at(symbols, i);

		prefetch_name(symbols, i + PREFETCH_DISTANCE);
		if (symbol.section >= MIN(elf->sections.count, SHN_LORESERVE))
			continue;
		const struct elf_section *section = &elf->sections.items[symbol.section];
		if (is_wanted(elf, &symbol, section) && !add_symbol(table, elf, &symbol, section))
			break;
	}
	return true;
}

void add_symtab(struct symbol_table *table, const struct elf_file *elf)
{
	SCOPED(elf_symbols_free) struct elf_symbols symbols;

	if (elf_symbols_read(&symbols, elf, SHT_SYMTAB) && add_all(table, &symbols))
		symbol_table_own(table, &symbols.names);
}

void add_dynamic_symbols(struct symbol_table *table, const struct elf_file *elf)
{
	SCOPED(elf_symbols_free) struct elf_symbols symbols;
	bool is_added = elf_symbols_read(&symbols, elf, SHT_DYNSYM) && add_all(table, &symbols);

	add_plt_symbols(table, &symbols);
	if (is_added)
		symbol_table_own(table, &symbols.names);
}

void add_mini_debug_symbols(struct symbol_table *table, const struct elf_file *elf)
{
	const struct elf_section *section = elf_section_named(elf, ".gnu_debugdata");
	SCOPED_BUFFER compressed = { 0 };
	SCOPED_ELF inner = { 0 };

	if (!section || !elf_read_section(elf, section, &compressed))
		return;
	SCOPED_CLOSE int fd = decompress_to_memfd(&compressed);
	if (elf_read(&inner, fd) && elf_read_sections(&inner))
		add_symtab(table, &inner);
}
