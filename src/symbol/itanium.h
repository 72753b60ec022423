/* Extracts the qualified name from a C++ symbol that libiberty cannot read. The Itanium ABI grows
 * with each revision of the language, and libiberty gives up on a whole symbol at the first
 * construct that it does not know. */
#pragma once

#include "base/buffer.h"

/* Appends the name of a symbol that starts with "_Z". Template arguments that libiberty cannot read
 * become "<...>", and the rest of a name that cannot be followed becomes "...". Returns false, and
 * appends nothing, if not even its first component can be read. */
bool put_qualified_name(struct buffer *b, const char *mangled);
