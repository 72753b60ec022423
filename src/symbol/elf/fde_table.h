/* Indexes the FDEs of .eh_frame or .debug_frame by address. They give the bounds of functions that
 * have no symbol, and unwind/cfi.h interprets their instructions. libdw can read these sections
 * too, but it allocates and fills unlocked caches at each lookup. This table is immutable, so any
 * number of threads may search it. */
#pragma once

#include "symbol/elf/elf_file.h"
#include "symbol/ranges.h"

/* An FDE together with the fields of its CIE. */
struct fde {
	const struct fde_table *table;
	uint64_t start, end;
	uint64_t code_alignment, data_alignment, return_register;
	uint8_t pointer_encoding;
	bool is_signal, has_augmentation_data;
	struct cursor initial_instructions, instructions;
};

struct parsed_cie {
	uint64_t offset;
	struct fde fields;
};

struct fde_table {
	struct buffer bytes;
	uint64_t address; /* of those bytes, for pc-relative pointers */
	bool is_64, is_debug_frame;
	range_list functions; /* each item is the offset of an FDE */
	/* A linker merges equal CIEs, so the first few nearly always are all. */
	struct parsed_cie cies[4];
	size_t cie_count;
};

/* Each returns NULL if the file has no such section. */
struct fde_table *fde_table_from_eh_frame(const struct elf_file *elf);
struct fde_table *fde_table_from_debug_frame(const struct elf_file *elf);
/* Copies the .eh_frame of JIT code, which is taken to lie at that address. */
struct fde_table *fde_table_from_memory(struct cursor bytes, uint64_t address, bool is_64);
/* Accepts NULL. */
void fde_table_free(struct fde_table *table);

DEFINE_SCOPED(fde_table_cleanup, struct fde_table, fde_table_free)

/* Finds the FDE that covers the address. Accepts a NULL table. */
bool fde_table_find(const struct fde_table *table, uint64_t address, struct fde *fde);
/* Takes a pointer in a DW_EH_PE_* encoding. The cursor is over the table's bytes. */
uint64_t take_eh_pointer(const struct fde_table *table, struct cursor *c, uint8_t encoding);
/* Like ranges_prefetch, and fetches the FDE too. */
const struct range *fde_table_prefetch(const struct fde_table *table, uint64_t address,
				       enum prefetch_step step);
