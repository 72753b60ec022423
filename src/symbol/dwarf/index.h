/* Finds inlined functions and source lines in DWARF. Thread-safe: a lookup takes a lock only the
 * first time that it needs a unit, a unit's line table or a function's name. */
#pragma once

#include "symbol/binary.h"
#include "symbol/elf/elf_file.h"

struct dwarf_index;

/* `supplement` is the dwz file or the .dwp package, or NULL. Returns NULL if there is no usable
 * DWARF. The files are not accessed after this returns. The options must outlive the index. */
struct dwarf_index *dwarf_index_new(const struct elf_file *debug, const struct elf_file *supplement,
				    const struct symbol_options *options);
/* Accepts NULL. */
void dwarf_index_free(struct dwarf_index *index);

/* Like binary_source(), but takes a virtual address. */
size_t dwarf_index_find(struct dwarf_index *index, uint64_t address, bool with_lines,
			struct source_frame frames[SOURCE_MAX_FRAMES]);
/* Returns the name of the .dwo file that dwarf_index_find() lacked for this address, or NULL. */
const char *dwarf_index_missing_dwo(const struct dwarf_index *index, uint64_t address);
