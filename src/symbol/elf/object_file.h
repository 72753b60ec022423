/* One recorded path and build-id, and the ELF tables that it leads to. Thread-safe.
 *
 * Each object file locates its own files, so a path that is missing or stripped stays so whatever
 * other paths have the same build, and no result depends on which path was used first. The tables
 * are then shared by the identity of the files that were found. */
#pragma once

#include "symbol/elf/fde_table.h"
#include "symbol/elf/locate.h"
#include "symbol/symbol_table.h"

struct object_file;

/* Equal specs give the same object, which lives as long as the cache. Returns NULL when memory
 * runs out. The spec's strings are copied. */
struct object_file *object_file_get(const struct file_spec *spec);
const struct file_spec *object_file_spec(const struct object_file *file);

/* See binary_attach() and binary_detach(). */
void object_file_attach(struct object_file *file, int fd);
void object_file_detach(struct object_file *file);

enum binary_fault object_file_fault(struct object_file *file);
/* Returns the ELF header and segments, or NULL if the file is missing or is kernel code. */
const struct elf_file *object_file_layout(struct object_file *file);
/* Gives the build-id of the file that was found. Returns false if it has not been looked for. */
bool object_file_found_id(struct object_file *file, struct build_id *id);
/* Translates a file offset to a virtual address. Returns false if no segment covers it. */
bool object_file_address(struct object_file *file, uint64_t offset, uint64_t *address);
/* Replaces the buffer's contents with these bytes of the file. */
bool object_file_read(struct object_file *file, uint64_t offset, uint64_t size,
		      struct buffer *into);

/* Opens a file of this build that has its code. It initializes *found, even on failure. */
bool object_file_open_text(struct object_file *file, struct elf_file *found);

/* Returns NULL if there is none. For kernel code it holds only .symtab. */
struct symbol_table *object_file_symbol_table(struct object_file *file);
/* The symbol's start is a file offset. */
bool object_file_symbol(struct object_file *file, uint64_t offset, struct symbol *symbol);
/* Sets the start and the size of the symbol to those of the FDE that covers the offset. */
bool object_file_function(struct object_file *file, uint64_t offset, struct symbol *symbol);
/* Whether its symbols have been loaded, and no .symtab was found. */
bool object_file_is_stripped(struct object_file *file);
/* Like binary_source(), but takes a virtual address. */
size_t object_file_source(struct object_file *file, uint64_t address, bool with_lines,
			  struct source_frame frames[SOURCE_MAX_FRAMES]);

/* Each returns NULL if the section is absent. */
const struct fde_table *object_file_eh_frame(struct object_file *file);
const struct fde_table *object_file_debug_frame(struct object_file *file);
/* Returns NULL unless it is a Go program. See symbol/go/pclntab.h. */
const struct pclntab *object_file_pclntab(struct object_file *file);
/* Whether an FDE or a pclntab that is already in memory covers the offset. This does no I/O. */
bool object_file_has_loaded_cfi(struct object_file *file, uint64_t offset);
/* See binary_prefetch. */
bool object_file_prefetch(struct object_file *file, uint64_t offset, enum prefetch_step step,
			  uint64_t *start);
