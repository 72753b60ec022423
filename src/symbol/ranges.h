/* Finds the innermost of many ranges that may nest or overlap; zeroed means empty. */
#pragma once

#include "base/array.h"

struct range {
	uint64_t start, end;
	uint64_t max_end; /* the highest end up to here, which bounds a search backwards */
	size_t item; /* the caller's index; among ranges with one start, the highest is innermost */
};

typedef struct {
	struct range *items;
	size_t count, capacity;
	/* In a long list, for each stretch of 2^shift addresses: how many ranges start before it.
	 */
	uint32_t *directory;
	size_t stretches;
	unsigned shift;
} range_list;

static inline bool ranges_add(range_list *ranges, uint64_t start, uint64_t end, size_t item)
{
	return array_push(ranges, (struct range){ .start = start, .end = end, .item = item });
}

/* After any change, call both before a search. Ends may be cut and ranges dropped in between. */
void ranges_sort(range_list *ranges);
void ranges_index(range_list *ranges);
void ranges_free(range_list *ranges);
/* Returns the last-starting range that contains the address, or NULL. */
const struct range *ranges_find(const range_list *ranges, uint64_t address);

/* A search has a chain of cache misses. Those of many searches overlap if each step is taken for
 * all of them before the next. */
enum prefetch_step { PREFETCH_DIRECTORY, PREFETCH_RANGES, PREFETCH_ITEM, PREFETCH_STEPS };

/* Hints that the address will be searched for soon. The last step is ranges_find, and the others
 * return NULL. */
const struct range *ranges_prefetch(const range_list *ranges, uint64_t address,
				    enum prefetch_step step);
