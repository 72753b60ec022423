/* What all registries of binaries (symbol/binary.h) share: each build's symbols, DWARF and CFI,
 * each kallsyms list and each JIT file is loaded once per cache. Thread-safe. */
#pragma once

#include "base/error.h"

/* The strings must outlive the cache. */
struct symbol_options {
	const char *symfs;    /* a directory that replaces / in recorded paths */
	const char *vmlinux;  /* the kernel image */
	const char *kallsyms; /* a copy of the recorded kernel's /proc/kallsyms */
	bool debuginfod;      /* fetch missing files from the servers in DEBUGINFOD_URLS */
	bool mangled;	      /* do not demangle C++ and Rust names */
	struct notices notices;
};

struct symbol_cache;

struct symbol_cache *symbol_cache_new(const struct symbol_options *options, struct reel_error *err);
/* Call this after freeing every registry of the cache. Accepts NULL. */
void symbol_cache_free(struct symbol_cache *cache);

/* Warns of each binary that a lookup in any registry, open or freed, found missing, possibly
 * rebuilt, or changed during the analysis, and then gives the remedies. The warnings are sorted
 * and have no duplicates. */
void symbol_cache_warn_of_missing(struct symbol_cache *cache);
