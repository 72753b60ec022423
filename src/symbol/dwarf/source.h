/* Inlined functions and source lines, from DWARF. Threads must take turns with a source. */
#pragma once

#include "symbol/binary.h"
#include "symbol/elf/elf_file.h"

struct dwarf_index;

/* The supplement, which may be NULL, holds what dwz moved out. NULL if there is no usable DWARF. */
struct dwarf_index *dwarf_index_new(const struct elf_file *debug, const struct elf_file *supplement,
				    bool mangled);
/* Accepts NULL. */
void dwarf_index_free(struct dwarf_index *source);

/* As binary_source, for an address. */
size_t dwarf_index_find(struct dwarf_index *source, uint64_t address, bool with_lines,
			struct source_frame frames[SOURCE_MAX_FRAMES]);
