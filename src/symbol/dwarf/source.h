/* Inlined functions and source lines, from DWARF. Threads must take turns with a source. */
#pragma once

#include "symbol/binary.h"
#include "symbol/elf/elf_file.h"

struct source;

/* The supplement, which may be NULL, holds what dwz moved out. NULL if there is no usable DWARF. */
struct source *source_of_debug_file(const struct elf_file *debug, const struct elf_file *supplement,
				    bool mangled);
/* Accepts NULL. */
void source_free(struct source *source);

/* As binary_source, for an address. */
size_t source_find(struct source *source, uint64_t address, bool with_lines,
		   struct source_frame frames[SOURCE_MAX_FRAMES]);
