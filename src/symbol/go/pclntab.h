/* Go's table of functions, which stripping leaves because the runtime needs it. It has each
 * function's name, and the line, inlined calls and frame size of each instruction. Thread-safe. */
#pragma once

#include "symbol/binary.h"
#include "symbol/elf/elf_file.h"

struct pclntab;

/* Whether the sections are those of a Go program. */
bool elf_is_go(const struct elf_file *elf);

/* Returns NULL if there is no usable table. The file is not accessed after this returns. */
struct pclntab *pclntab_new(const struct elf_file *elf);
/* Accepts NULL. */
void pclntab_free(struct pclntab *table);

/* These take virtual addresses, and accept a NULL table. They find only Go's own code. */

bool pclntab_symbol(const struct pclntab *table, uint64_t address, struct symbol *symbol);
/* Like binary_source(). */
size_t pclntab_source(const struct pclntab *table, uint64_t address, bool with_lines,
		      struct source_frame frames[SOURCE_MAX_FRAMES]);

struct go_frame {
	const char *function;
	uint32_t size; /* how far the stack pointer has moved since the function's entry */
	/* The runtime never unwinds past it: it starts a stack, or it moves to another. Go marks
	 * such functions from 1.17. */
	bool is_root;
};

bool pclntab_frame(const struct pclntab *table, uint64_t address, struct go_frame *frame);
