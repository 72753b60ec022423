/* The symbols that simpleperf and hiperf store in a recording, for the places that it hit. */
#pragma once

#include "format/metadata.h"

/* Its texts have no NUL. */
struct foreign_symbol {
	struct cursor path, name;
	/* An offset in the file. In the kernel it is the address, and in a module either that or
	 * the distance from the module's start. */
	uint64_t start;
	uint64_t size;
};

typedef bool foreign_symbol_visitor(void *context, const struct foreign_symbol *symbol);

/* False as soon as the visitor is. A malformed table is read as far as it makes sense. */
bool visit_foreign_symbols(const struct metadata *metadata, foreign_symbol_visitor *visit,
			   void *context);
