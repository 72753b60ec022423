/* A registry of the binaries of one machine, and the symbolization of offsets in them. Thread-safe.
 *
 * No file is opened until it is needed, and one whose build-id differs from the recorded one is
 * never used. A binary that cannot be read has no symbols, and symbol_cache_warn_of_missing()
 * reports it. Returned strings live at least as long as the registry. */
#pragma once

#include <time.h>

#include "base/array.h"
#include "base/build_id.h"
#include "symbol/cache.h"
#include "symbol/identity.h"
#include "symbol/ranges.h"

struct binaries;
struct binary;

/* `release` is that of the recorded kernel, or NULL; it identifies a kernel that has no build-id.
 * `finished` is when the recording ended, or 0; a newer file with no build-id gets a warning. */
struct binaries *binaries_open(struct symbol_cache *cache, const char *release, time_t finished,
			       struct reel_error *err);
/* Accepts NULL. */
void binaries_free(struct binaries *binaries);

/* Returns the binary for a mapped file or a vdso; equal arguments give the same binary. The id's
 * size is 0 if the recording has none. Offsets in it are file offsets: address - start + pgoff. */
struct binary *binaries_file(struct binaries *binaries, const char *path, const struct build_id *id,
			     struct reel_error *err);

/* The same, for a mapped file of which the recording has only the inode. If it was made on this
 * host, the file at the path is used only if it is that inode. */
struct binary *binaries_file_by_inode(struct binaries *binaries, const char *path,
				      const struct inode_id *inode, struct reel_error *err);
/* Says that the recording was made on this host. Call it before the first binary is added. */
void binaries_set_local(struct binaries *binaries);

/* A kernel mapping, as in its MMAP record. */
struct kernel_mapping {
	const char *path; /* "[kernel.kallsyms]_text", "/lib/modules/.../ext4.ko" or "[ext4]" */
	struct build_id build_id;
	uint64_t start, end, file_offset;
};

/* Returns the binary for the kernel image or a module. Offsets in either are run-time addresses.
 * A module, like "[vdso]", belongs to the image that was added last, so add the image first. The
 * image also symbolizes kernel code that no mapping covers. */
struct binary *binaries_kernel(struct binaries *binaries, const struct kernel_mapping *mapping,
			       struct reel_error *err);

/* Reads the binary from a duplicate of this fd instead of from its path. Call it before the first
 * lookup. It replaces an earlier fd. */
void binary_attach(struct binary *binary, int fd);
/* Closes that fd. Tables that are not yet loaded will come from the path or the store. */
void binary_detach(struct binary *binary);

/* Returns the file behind the binary (symbol/elf/object_file.h), which lives as long as the cache.
 * This counts as a lookup, so a missing file is reported. */
struct object_file *binary_object_file(struct binary *binary);
/* Hints that the offset will soon be unwound and symbolized. It does no I/O, and never warns. At
 * the last step it returns whether it has a guess at where the offset's function starts. */
bool binary_prefetch(struct binary *binary, uint64_t offset, enum prefetch_step step,
		     uint64_t *start);

/* Loads its symbols and its CFI now. Unlike a lookup, this does not report it missing, and does
 * nothing if files may have to be downloaded. */
void binary_preload(struct binary *binary);

struct symbol {
	const char *name; /* demangled; the pointer is the same for every offset in one symbol */
	uint64_t start;	  /* an offset, so `offset - start` is the distance into the symbol */
	uint64_t size;
	bool has_no_size; /* the file gives no size, so it is taken to extend to the next symbol */
};

bool binary_symbol(struct binary *binary, uint64_t offset, struct symbol *symbol);
/* For an offset with no symbol, gives the offset at which the unwind table starts its function. */
bool binary_unnamed_function(struct binary *binary, uint64_t offset, uint64_t *start);
/* Returns the ELF virtual address of the offset, or the offset itself if the file is missing. */
uint64_t binary_address(struct binary *binary, uint64_t offset);

/* One level of the inline stack at an address. */
struct source_frame {
	const char *function; /* demangled, or NULL */
	const char *file;     /* with its directory; NULL if unknown or not requested */
	uint32_t line;
};

enum { SOURCE_MAX_FRAMES = 128 };

/* Fills in the functions inlined at the offset, innermost first, and then the function that
 * contains them. Returns the count: 1 if nothing is inlined, and 0 without debug information. Each
 * line is in its own frame's function. Lines cost more, because they need the line table. */
size_t binary_source(struct binary *binary, uint64_t offset, bool with_lines,
		     struct source_frame frames[SOURCE_MAX_FRAMES]);
