/* Symbol tables that simpleperf and hiperf store in their recordings. They are used only for a
 * binary that is missing here. */
#pragma once

#include "base/cursor.h"
#include "symbol/binary.h"

/* Not thread-safe: call it before the registry's first lookup. `start` is a file offset, or in a
 * module may be relative to the module's start. The strings are copied. Returns false when memory
 * runs out. */
bool binaries_add_foreign_symbol(struct binaries *binaries, struct cursor path, struct cursor name,
				 uint64_t start, uint64_t size);
bool binary_has_foreign_symbols(const struct binary *binary);

struct foreign_symtabs;

/* Accepts NULL. */
void foreign_symtabs_free(struct foreign_symtabs *foreign);
