/* The insides of the registry and of a binary, for this folder alone. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/intern.h"
#include "base/kernel_names.h"
#include "base/lock.h"
#include "base/map.h"
#include "symbol/elf/elf_file.h"
#include "symbol/jit/jit.h"
#include "symbol/symbol_table.h"

/* The whole of a kernel's list, which the image and the modules share. */
struct shared_kallsyms {
	bool is_read;
	struct buffer text;
	bool is_running; /* read from /proc */
};

/* Symbols from the recording, by the path of their binary. */
struct foreign_symtabs {
	struct intern paths;
	ARRAY(struct foreign_symtab) tables;
	struct arena names;
};

struct binaries {
	struct binaries_options options;
	char release[128];
	struct embedded_symtab_writer *journal;
	struct embedded_symtab *_Atomic answers; /* from the recording, which come first */
	pthread_mutex_t lock; /* for what follows; it may be taken under a binary's */
	struct intern keys;
	ARRAY(struct binary *) list; /* by the number of its key */
	struct map jits;	     /* by pid */
	struct binary *kernel;
	struct shared_kallsyms kallsyms;
	struct foreign_symtabs foreign;
};

/* Journals store these numbers. */
enum binary_kind { BINARY_FILE = 0, BINARY_VDSO = 1, BINARY_KERNEL = 2, BINARY_MODULE = 3 };

/* Parts of a binary, each loaded when it is first needed and unchanged from then on. */
enum binary_part {
	PART_LAYOUT = 1,
	PART_SYMBOLS = 2,
	PART_OUTLYING_SYMBOLS = 4,
	PART_SOURCE = 8,
	PART_EH_FRAME = 16,
	PART_DEBUG_FRAME = 32,
};

struct binary {
	struct binaries *owner;
	enum binary_kind kind;
	uint32_t number;
	const char *path;
	struct build_id recorded_id;
	uint64_t anchor; /* where the kernel's named symbol, or a module, was at run time */
	uint64_t end;	 /* of the mapping that had that anchor */

	pthread_mutex_t lock;
	atomic_uint loaded; /* enum binary_part */
	int fd;		    /* attached, or kept open for reading code; or -1 */

	/* PART_LAYOUT; for the kernel and modules, PART_SYMBOLS */
	enum binary_fault fault;
	bool is_doubtful;	/* no build-id vouches for it, and it is newer than the recording */
	struct build_id id;	/* the recorded one, or else that of the file first found */
	struct elf_file layout; /* the header and the segments, with no descriptor */
	uint64_t slide;		/* an address in kernel code, less that in its symbols */
	bool has_elf_symbols;	/* of the kernel: so its debug information has that slide too */

	struct symbol_table symbols;
	struct symbol_table outlying_symbols; /* BPF and the like, beyond the kernel's image */
	struct dwarf_index *source;
	struct fde_table *eh_frame, *debug_frame;
};

/* Calls `load` under the binary's lock, unless that was done before. The caller holds no lock. */
void binary_need(struct binary *binary, enum binary_part part, void (*load)(struct binary *));
/* The linker's address for the offset; false if the binary is missing or has no such offset. */
bool binary_translate(struct binary *binary, uint64_t offset, uint64_t *address);

/* carried.c */
bool find_foreign_symbol(const struct binary *binary, uint64_t offset, struct symbol *symbol);
void foreign_free(struct foreign_symtabs *foreign);

/* jit.c */
void jit_free(struct jit *jit);

/* kernel.c */
void load_kernel_symbols(struct binary *kernel);
void load_outlying_symbols(struct binary *kernel);
void load_module_symbols(struct binary *module);
/* False only if the recording shows that it was made on another kernel. */
bool kernel_may_be_running(struct binaries *binaries);
