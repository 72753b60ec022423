/* Symbols that came with a recording. They name a binary that is missing here. */
#pragma once

#include "base/cursor.h"
#include "symbol/binary.h"

/* Call this before the first lookup. The start is an offset, or in a module may be the distance
 * from its start. The texts are copied. False when memory runs out. */
bool binaries_add_foreign_symbol(struct binaries *binaries, struct cursor path, struct cursor name,
				 uint64_t start, uint64_t size);
bool binary_has_foreign_symbols(const struct binary *binary);
