/* Reads split DWARF: a .dwo file, or a .dwp package of them. Not thread-safe.
 *
 * libdw reads packages only from version 0.191, and only beside a file that it has opened itself;
 * and it maps a .dwo, which can raise SIGBUS. So the sections are read into memory here, and each
 * unit is shown to libdw as a file of its own. libdw then knows nothing of the unit's skeleton,
 * which the addresses depend on, so those are decoded here too. */
#pragma once

#include <elfutils/libdw.h>

#include "symbol/elf/elf_file.h"
#include "symbol/ranges.h"

struct split_file;

/* Returns NULL if the file holds no split DWARF. It is not accessed after this returns. */
struct split_file *split_file_new(const struct elf_file *elf);
/* Accepts NULL. */
void split_file_free(struct split_file *file);

struct split_unit {
	Dwarf_Die die; /* valid as long as its file */
	uint16_t version;
	uint8_t address_size, offset_size;
	uint64_t base_address;
	/* Each starts at the unit's own part of the section. */
	struct cursor info;	 /* .debug_info.dwo */
	struct cursor addresses; /* the binary's .debug_addr */
	struct cursor
		ranges; /* .debug_rnglists.dwo, or before DWARF 5 the binary's .debug_ranges */
};

/* Finds the unit that has the skeleton's id. Accepts a NULL file. */
bool split_file_find(struct split_file *file, Dwarf_Die *skeleton, struct split_unit *unit);
/* Adds the address ranges of one of the unit's DIEs. */
void split_unit_add_ranges(const struct split_unit *unit, Dwarf_Die *die, range_list *ranges,
			   size_t item);

/* Gives split_unit_add_ranges() what it needs from the skeleton's file. */
void split_unit_link(struct split_unit *unit, Dwarf_Die *skeleton);
