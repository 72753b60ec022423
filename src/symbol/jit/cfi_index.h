/* The CFI of the functions that a growing jitdump has in place now, and of those that it replaced
 * last. Unlike a jit_code, it grows with the code that is alive and not with the dump. Not
 * thread-safe, except for cfi_function_put(). Zeroed means empty. */
#pragma once

#include <stdatomic.h>

#include "symbol/jit/jitdump.h"

struct cfi_function {
	atomic_uint refcount;
	struct jit_cfi cfi;
};

struct cfi_index {
	void *tree;		       /* of placements that do not overlap, for tsearch() */
	struct cfi_placement *retired; /* a ring */
	size_t retired_count;	       /* of all time */
};

/* Applies a load or a move. Returns false if memory ran out. */
bool cfi_index_add(struct cfi_index *index, const struct jitdump_code *code);
/* Returns a new reference to the function that was at the address at that time, or NULL. The
 * address becomes that in its table. */
struct cfi_function *cfi_index_find(const struct cfi_index *index, uint64_t *address,
				    uint64_t time);
void cfi_index_free(struct cfi_index *index);

/* Accepts NULL. */
void cfi_function_put(struct cfi_function *function);
