/* Loads the tables of one build once per cache, however many paths lead to it. Thread-safe. */
#pragma once

#include "symbol/cache.h"
#include "symbol/elf/elf_file.h"

enum build_table {
	TABLE_SYMBOLS,	      /* struct symbol_table, from the image and a file with .symtab */
	TABLE_VDSO_SYMBOLS,   /* the same, for a vdso */
	TABLE_KERNEL_SYMBOLS, /* struct symbol_table, from a vmlinux or a .ko */
	TABLE_DWARF,	      /* struct dwarf_index, from a debug file and its dwz or .dwp file */
	TABLE_EH_FRAME,	      /* struct fde_table */
	TABLE_DEBUG_FRAME,    /* struct fde_table */
	TABLE_GO,	      /* struct pclntab */
};

/* `secondary` is the second file named above, or NULL. Returns NULL if the files have no such
 * table, or if one of them changed while it was being read. The cache owns the result. */
void *build_table_get(struct symbol_cache *cache, enum build_table table, struct elf_file *primary,
		      struct elf_file *secondary);
