/* Symbols by address; zeroed means empty. A name is demangled when it is first looked up. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "symbol/binary.h"
#include "symbol/ranges.h"

/* The bits of raw_symbol.rank. Among aliases, the higher rank wins. */
enum { SYMBOL_GLOBAL = 1, SYMBOL_NOT_WEAK = 2, SYMBOL_TYPED = 4 };

struct raw_symbol {
	const char *name; /* needs no NUL, and must live as long as the table */
	uint32_t name_size;
	uint8_t rank;
	bool has_no_size;    /* it ends where the next symbol starts */
	bool is_local_label; /* it is not used inside a symbol that has a size */
	bool is_ifunc;
};

struct symbol_table {
	range_list ranges;
	ARRAY(struct raw_symbol) symbols;
	ARRAY(struct buffer) strings;
	struct arena names;
	/* Lookups publish demangled names here: by symbol index, and in a list for freeing. */
	struct display_name *_Atomic *display_names;
	struct display_name *_Atomic newest_name;
};

/* For a symbol with no size, `end` is the highest end that it may get. */
bool symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t end,
		      struct raw_symbol symbol);
/* A hint that about this many more will be added. */
void symbol_table_expect(struct symbol_table *table, size_t more);
/* Takes ownership of a buffer that names point into, and leaves it empty. */
bool symbol_table_own(struct symbol_table *table, struct buffer *text);
/* Call this once, between the last addition and the first search. */
void symbol_table_finish(struct symbol_table *table);
void symbol_table_free(struct symbol_table *table);
/* Frees a table that was allocated with calloc(), together with its contents. */
void symbol_table_delete(void *table);

/* Lock-free. The symbol's start is an address. `mangled` must be the same in every call for one
 * table. Accepts a NULL table. */
bool symbol_table_find(struct symbol_table *table, uint64_t address, bool mangled,
		       struct symbol *symbol);
/* A linear search for one raw name. */
bool symbol_table_address_of(const struct symbol_table *table, const char *name, uint64_t *address);
/* Like ranges_prefetch, and fetches the symbol too. */
const struct range *symbol_table_prefetch(const struct symbol_table *table, uint64_t address,
					  enum prefetch_step step);
