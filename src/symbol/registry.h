/* The registry and its binaries as the providers see them. Tables are in the symbol cache. */
#pragma once

#include "symbol/binary.h"
#include "symbol/elf/locate.h"
#include "symbol/shared.h"

struct binaries {
	struct symbol_cache *cache;
	char *release; /* or NULL */
	time_t finished;
	bool is_local;

	/* Each of these is NULL until it is needed. */
	struct embedded_symtab *_Atomic embedded;
	struct embedded_symtab_writer *writer;
	struct foreign_symtabs *foreign;

	pthread_mutex_t lock; /* guards what follows */
	struct intern keys;
	ARRAY(struct binary *) list;   /* by key number */
	struct kernel_symbols *kernel; /* of the image that was added last, or NULL */
};

/* Immutable except for is_checked. */
struct binary {
	struct binaries *owner;
	enum binary_kind kind;
	const char *path;
	struct build_id recorded_id;
	struct inode_id inode; /* of a file with no recorded id */
	uint64_t anchor; /* the run-time address of the kernel's reference symbol, or of a module */
	struct object_file *file;
	struct kernel_symbols *kernel; /* NULL unless this is the kernel image or a module */
	atomic_bool is_checked;	       /* binary_is_found() has added its warnings */
};

/* Locates the binary. The first call adds a warning if it is missing or may have been rebuilt. */
bool binary_is_found(struct binary *binary);

/* The path without the reference symbol that follows the kernel image's name. */
const char *binary_dso_path(const struct binary *binary);
