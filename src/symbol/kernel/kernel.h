/* The symbols of the kernel image or of one module, as loaded in one boot. Thread-safe. */
#pragma once

#include "symbol/elf/object_file.h"

struct kernel_symbols;

struct kernel_spec {
	struct object_file *file; /* gives the kind, the path and the build-id */
	const char *release;	  /* or NULL */
	uint64_t
		anchor; /* the run-time address of the image's reference symbol, or of the module */
	uint64_t end;	/* of the mapping */
	const struct kernel_symbols *image; /* that a module was loaded into, or NULL */
};

/* Equal specs give the same object, which lives as long as the cache. Returns NULL when memory
 * runs out. The release is copied. */
struct kernel_symbols *kernel_symbols_get(const struct kernel_spec *spec);
/* Loads the symbols, unless that was done before. */
enum binary_fault kernel_symbols_fault(struct kernel_symbols *symbols);

/* Returns false only if the recording shows that it was made on another kernel. Either argument
 * may be NULL. */
bool kernel_may_be_running(const struct kernel_symbols *image, const char *release);

/* These take run-time addresses, and need the symbols to be loaded. */

/* Leaves the symbol alone if there is none. */
void kernel_find_symbol(struct kernel_symbols *symbols, uint64_t address, struct symbol *symbol);
/* See binary_source(). */
size_t kernel_source(struct kernel_symbols *symbols, uint64_t address, bool with_lines,
		     struct source_frame frames[SOURCE_MAX_FRAMES]);
/* Reads from vmlinux, or else from /proc/kcore if the same build is running. */
bool kernel_read_code(struct kernel_symbols *symbols, uint64_t address, uint64_t size,
		      struct buffer *into, uint16_t *machine);
