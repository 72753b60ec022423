/* The binaries of a recording, and the names of places in them. Any thread may call any of these.
 *
 * Nothing is opened until it is needed, and a file whose build-id differs from the recorded one is
 * never used. A binary that cannot be read has no names, and joins the list of missing ones. Texts
 * live as long as the registry. A lookup searches and may lock, so cache what it gives. */
#pragma once

#include <time.h>

#include "base/array.h"
#include "base/build_id.h"
#include "base/error.h"

struct binaries;
struct binary;

/* The paths must outlive the registry. */
struct binaries_options {
	const char *symfs;    /* stands for / */
	const char *vmlinux;  /* the kernel's image */
	const char *kallsyms; /* a copy of the recorded kernel's /proc/kallsyms */
	bool debuginfod;      /* ask the servers in DEBUGINFOD_URLS for what is not here */
	bool mangled;	      /* leave C++ and Rust names as the linker has them */
	struct notices notices;

	/* What the recording says of itself. */
	const char *release; /* its kernel's, or NULL: the test where there is no build-id */
	time_t finished;     /* or 0 */
	bool is_monotonic;   /* it is on CLOCK_MONOTONIC, as a jitdump is */
};

struct binaries *binaries_new(const struct binaries_options *options, struct reel_error *err);
/* Accepts NULL. */
void binaries_free(struct binaries *binaries);

/* A mapped file or "[vdso]"; the same arguments give the same binary. The id's size is 0 if the
 * recording has none. An offset in it is one in the file: address - start + pgoff. */
struct binary *binaries_file(struct binaries *binaries, const char *path, const struct build_id *id,
			     struct reel_error *err);

/* A mapping of the kernel, as its MMAP record has it. */
struct kernel_mapping {
	const char *path; /* "[kernel.kallsyms]_text", "/lib/modules/.../ext4.ko" or "[ext4]" */
	struct build_id build_id;
	uint64_t start, end, file_offset;
};

/* The kernel's image, or a module, which must be added after the image. An offset in either is the
 * address itself. The image also names kernel code that no mapping covers. */
struct binary *binaries_kernel(struct binaries *binaries, const struct kernel_mapping *mapping,
			       struct reel_error *err);

/* Reads the binary from this descriptor, which is duplicated, wherever its path may lead. Call it
 * before the first lookup; it does nothing if the binary has one already. */
void binary_attach(struct binary *binary, int fd);
/* Closes that descriptor. Whatever has not been read by then comes from the path or the store. */
void binary_detach(struct binary *binary);

struct symbol {
	const char *name; /* demangled; the same pointer for every place in one symbol */
	uint64_t start;	  /* as an offset: `offset - start` is the distance into the symbol */
	uint64_t size;
	bool has_no_size; /* it states no size, so it is taken to reach the next symbol */
};

bool binary_symbol(struct binary *binary, uint64_t offset, struct symbol *symbol);
/* The address that the linker gave this offset; the offset itself if the file is missing. */
uint64_t binary_address(struct binary *binary, uint64_t offset);

/* On aarch64: whether the return address is in the link register there, and in no frame record. */
bool binary_returns_by_link(struct binary *binary, uint64_t offset);

/* One level of the source at a place. */
struct source_frame {
	const char *function; /* demangled, or NULL */
	const char *file;     /* with its folder; NULL if unknown or not asked for */
	uint32_t line;
};

enum { SOURCE_MAX_FRAMES = 128 };

/* Fills in the inlined functions at the offset, innermost first, and last the function that holds
 * them all, and gives their count: 1 where nothing is inlined, 0 without debug information. Each
 * line lies in its frame's function. Lines cost more, as they need another table. */
size_t binary_source(struct binary *binary, uint64_t offset, bool with_lines,
		     struct source_frame frames[SOURCE_MAX_FRAMES]);

enum binary_fault {
	BINARY_FOUND,
	BINARY_ABSENT,
	BINARY_DIFFERENT,  /* what is here is another build, or another kernel */
	BINARY_UNREADABLE, /* no permission, or not ELF */
	BINARY_HIDDEN,	   /* the kernel shows its addresses as zeros */
};

struct missing_binary {
	const char *path;
	struct build_id build_id;
	enum binary_fault fault;
};

typedef ARRAY(struct missing_binary) missing_list;

/* The binaries that a lookup needed in vain, sorted by path. */
bool binaries_missing(struct binaries *binaries, missing_list *list, struct reel_error *err);
/* Sends a warning for each of those, and then one with the remedies. */
void binaries_warn_of_missing(struct binaries *binaries);
