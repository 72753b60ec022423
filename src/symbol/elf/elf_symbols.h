/* Fills a symbol table from an ELF file whose sections have been read. What cannot be read is left
 * out. */
#pragma once

#include "symbol/elf/elf_file.h"
#include "symbol/symbol_table.h"

/* The type is SHT_SYMTAB or SHT_DYNSYM. Of a kernel module, only .text is taken, from address 0. */
void add_elf_symbols(struct symbol_table *table, const struct elf_file *elf, uint32_t type);
/* Those of the compressed file in .gnu_debugdata. */
void add_mini_debug_symbols(struct symbol_table *table, const struct elf_file *elf);
/* Names each stub NAME@plt. Call it after those: an indirect function's name comes from the table.
 */
void add_plt_symbols(struct symbol_table *table, const struct elf_file *elf);

/* These name functions that stripping left nameless, and that many stacks hold. */
void add_vdso_helpers(struct symbol_table *table, const struct elf_file *elf);
void add_init_and_fini(struct symbol_table *table, const struct elf_file *elf);
void add_signal_trampoline(struct symbol_table *table, const struct elf_file *elf);

/* A symbol section with its names. */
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
/* Past the end, it has an empty name. */
struct elf_symbol elf_symbol_at(const struct elf_symbols *symbols, size_t index);
void elf_symbols_free(struct elf_symbols *symbols);
