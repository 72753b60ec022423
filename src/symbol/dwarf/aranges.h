/* Reads .debug_aranges, which gives a unit's addresses without a look at the unit. libdw can too,
 * but it sets up every unit as it does so, and libc has thousands. */
#pragma once

#include "base/map.h"
#include "symbol/elf/elf_file.h"
#include "symbol/ranges.h"

struct aranges {
	struct buffer bytes;
	struct map sets; /* by a unit's offset in .debug_info, the offset of its set */
};

/* Sets that are malformed, or that memory does not allow, are left out. */
void aranges_read(struct aranges *aranges, const struct elf_file *elf);
void aranges_free(struct aranges *aranges);
/* Adds the ranges of the unit at this offset. Returns false if it has no set. */
bool aranges_add_ranges(const struct aranges *aranges, uint64_t unit, range_list *ranges,
			size_t item);
