/* Reads each kallsyms list, and builds each table from it, once per cache. Thread-safe. */
#pragma once

#include "symbol/symbol_table.h"

enum kallsyms_origin {
	KALLSYMS_OPTION,     /* --kallsyms */
	KALLSYMS_PROC,	     /* the running kernel's */
	KALLSYMS_STORE,	     /* by build-id; it lists only one module */
	KALLSYMS_PERF_CACHE, /* by build-id, in ~/.debug */
};

/* Returns NULL if there is no such list, or if its addresses are hidden. `id` is NULL for an
 * origin that has only one list. */
const struct buffer *shared_kallsyms(struct symbol_cache *cache, enum kallsyms_origin origin,
				     const struct build_id *id);
/* Returns the table for a list from above, or NULL if it would be empty. `module` is as for
 * add_kallsyms(). */
struct symbol_table *shared_kallsyms_table(struct symbol_cache *cache, const struct buffer *list,
					   const char *module);
