/* The length with which each entry of a DWARF section starts. */
#pragma once

#include "base/cursor.h"

/* Sets *is_long if the entry is in the 64-bit format. */
static ALWAYS_INLINE uint64_t take_initial_length(struct cursor *c, bool *is_long)
{
	uint64_t length = take_u32(c);

	*is_long = length == UINT32_MAX;
	return *is_long ? take_u64(c) : length;
}
