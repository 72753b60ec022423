/* Call frame information: the entries of .eh_frame or .debug_frame, and the rule at an address.
 * libdw can read these too, but it allocates and fills unlocked caches at each lookup. This table
 * never changes, so every thread searches it at once. */
#pragma once

#include "symbol/code.h"
#include "symbol/ranges.h"

struct fde_table {
	struct buffer bytes;
	uint64_t address; /* of those bytes, for relative pointers */
	bool is_64, is_debug_frame;
	range_list functions; /* each item is the offset of an entry */
};

/* Each gives NULL if the file has none. */
struct fde_table *fde_table_from_eh_frame(const struct elf_file *elf);
struct fde_table *fde_table_from_debug_frame(const struct elf_file *elf);
/* These two accept NULL. */
void fde_table_free(struct fde_table *table);
bool frame_table_rule(const struct fde_table *table, uint64_t address, struct frame_rule *rule);

DEFINE_SCOPED(fde_table_cleanup, struct fde_table, fde_table_free)

/* A function's entry (FDE) joined with the part that it shares with others (CIE). */
struct fde {
	const struct fde_table *table;
	uint64_t start, end;
	uint64_t code_alignment, data_alignment, return_register;
	uint8_t pointer_encoding;
	bool is_signal, has_augmentation_data;
	struct cursor initial_instructions, instructions;
};

/* The cursor is over the table's bytes. */
uint64_t take_eh_pointer(const struct fde_table *table, struct cursor *c, uint8_t encoding);
/* Runs the entry's programs as far as the address. */
bool frame_entry_rule(const struct fde *entry, uint64_t address, struct frame_rule *rule);
