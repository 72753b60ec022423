/* Parses the symbols that simpleperf and hiperf embed in a recording for sampled addresses. */
#pragma once

#include "format/metadata.h"

/* The strings are not NUL-terminated. */
struct foreign_symbol {
	struct cursor path, name;
	/* A file offset. For the kernel it is the address, and for a kernel module either the
	 * address or the offset from the module's start. */
	uint64_t start;
	uint64_t size;
};

typedef bool foreign_symbol_visitor(void *context, const struct foreign_symbol *symbol);

/* Returns false as soon as the visitor does. A malformed table is read up to the first error. */
bool visit_foreign_symbols(const struct metadata *metadata, foreign_symbol_visitor *visit,
			   void *context);
