/* Finds the files of a binary, and checks that they belong to the recorded build. The binary's lock
 * is held. */
#pragma once

#include "symbol/registry.h"

/* An ELF file, with its sections read, that owns its descriptor. */
#define SCOPED_FOUND SCOPED(found_close) struct elf_file
#define NOT_FOUND ((struct elf_file){ .fd = -1 })

void found_close(struct elf_file *found);

/* The file that was mapped, or a copy of it. */
enum binary_fault locate_image(const struct binary *binary, struct elf_file *found);
/* Any file of that build that has this section, such as .symtab or .debug_info. */
bool locate_section(const struct binary *binary, const char *name, struct elf_file *found);
/* The file of shared debug information (dwz) that `debug` refers to. */
bool locate_supplement(const struct binary *binary, const struct elf_file *debug,
		       struct elf_file *found);

/* Opens NAME in the build's folder of perf's cache, ~/.debug; or gives -1. */
int open_in_perf_cache(const struct binaries *binaries, const struct build_id *id,
		       const char *name);
