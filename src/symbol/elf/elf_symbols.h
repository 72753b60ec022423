/* Fills a symbol table from an ELF file whose section headers have been read. Anything that cannot
 * be read is skipped. */
#pragma once

#include "symbol/elf/elf_file.h"
#include "symbol/symbol_table.h"

/* A kernel module gives only .text, based at address 0. */
void add_symtab(struct symbol_table *table, const struct elf_file *elf);
/* Adds the symbols of MiniDebugInfo, the compressed ELF file in .gnu_debugdata. */
void add_mini_debug_symbols(struct symbol_table *table, const struct elf_file *elf);
/* Adds .dynsym, and NAME@plt for each stub. Call it after the two above, which name ifuncs. */
void add_dynamic_symbols(struct symbol_table *table, const struct elf_file *elf);

/* These add symbols for functions that appear in many stacks but that stripping removes. */
void add_vdso_helpers(struct symbol_table *table, const struct elf_file *elf);
void add_init_and_fini(struct symbol_table *table, const struct elf_file *elf);
void add_signal_trampoline(struct symbol_table *table, const struct elf_file *elf);

/* A symbol section and its string table. */
struct elf_symbols {
	const struct elf_file *elf;
	struct buffer entries, names;
	size_t count;
};

struct elf_symbol {
	const char *name;
	uint64_t value, size;
	uint8_t type, binding, visibility;
	uint16_t section;
};

bool elf_symbols_read(struct elf_symbols *symbols, const struct elf_file *elf, uint32_t type);
/* An index past the end gives an empty name. */
struct elf_symbol elf_symbol_at(const struct elf_symbols *symbols, size_t index);
void elf_symbols_free(struct elf_symbols *symbols);
/* The second half of add_dynamic_symbols. */
void add_plt_symbols(struct symbol_table *table, const struct elf_symbols *dynamic);
