/* Finds the files of a binary, and checks that they belong to the recorded build. */
#pragma once

#include "symbol/cache.h"
#include "symbol/elf/elf_file.h"
#include "symbol/warnings.h"

/* The embedded symbol table stores these numbers. */
enum binary_kind { BINARY_FILE = 0, BINARY_VDSO = 1, BINARY_KERNEL = 2, BINARY_MODULE = 3 };

/* What a recording says about a binary. */
struct file_spec {
	struct symbol_cache *cache;
	enum binary_kind kind;
	const char *path;
	struct build_id id;
	struct inode_id inode; /* that the file at the path must have, if there is no id */
	const char *release;   /* of the kernel image, or NULL */
	bool may_be_own_vdso;  /* this process's vdso is a candidate */
};

/* Not thread-safe. */
struct file_locator {
	const struct file_spec *spec;
	struct build_id id; /* the recorded one, or else that of the file found first */
	int fd;		    /* tried before the path, or -1 */
	const struct file_stamp *first_found; /* of the image, or NULL until it is found */
};

/* An ELF file whose section headers have been read, and which owns its fd. */
#define SCOPED_FOUND SCOPED(found_close) struct elf_file
#define NOT_FOUND ((struct elf_file){ .fd = -1 })

void found_close(struct elf_file *found);

/* Each of these initializes *found, even on failure. */

/* Finds the file that was mapped, or a copy of it. */
enum binary_fault locate_image(const struct file_locator *locator, struct elf_file *found);
/* Finds any file of that build that has this section, such as .symtab or .debug_info. */
bool locate_section(const struct file_locator *locator, const char *name, struct elf_file *found);
/* Finds the dwz supplementary file that `debug` refers to. */
bool locate_supplement(const struct file_locator *locator, const struct elf_file *debug,
		       struct elf_file *found);

/* Finds the package of split DWARF for `debug`. It has no build-id; each unit in it has an id. */
bool locate_package(const struct file_locator *locator, const struct elf_file *debug,
		    struct elf_file *found);

/* Opens NAME in the build's directory of perf's build-id cache, ~/.debug. Returns -1 on failure. */
int open_in_perf_cache(const struct symbol_options *options, const struct build_id *id,
		       const char *name);
