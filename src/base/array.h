/* Typed dynamic arrays. A zeroed array is empty. */
#pragma once

#include "base/common.h"

#define ARRAY(type)                     \
	struct {                        \
		typeof(type) *items;    \
		size_t count, capacity; \
	}

/* These four return false when out of memory, and leave the array unchanged. */
#define array_reserve(array, wanted)              \
	(likely((wanted) <= (array)->capacity) || \
	 array_grow(&(array)->items, &(array)->capacity, wanted, sizeof *(array)->items))
/* Makes room for `more` items that will all be added soon, and so faults it in at once. */
#define array_expect(array, more)                         \
	(array_reserve(array, (array)->count + (more)) && \
	 array_prefault_tail((array)->items, (array)->count, more, sizeof *(array)->items))
#define array_push(array, ...)                       \
	(array_reserve(array, (array)->count + 1) && \
	 ((array)->items[(array)->count] = (__VA_ARGS__), ++(array)->count))
/* Grows the count to at least `wanted`, with zeroed items. */
#define array_extend(array, wanted)       \
	((wanted) <= (array)->count ||    \
	 (array_reserve(array, wanted) && \
	  array_zero_tail((array)->items, &(array)->count, wanted, sizeof *(array)->items)))

#define array_free(array)                             \
	(free((array)->items), (array)->items = NULL, \
	 (void)((array)->count = (array)->capacity = 0))
#define array_sort(array, compare)                                                        \
	((array)->count > 1                                                               \
		 ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare) \
		 : (void)0)

/* Declares `item`, a pointer to each element in turn. */
#define array_for(item, array)                                 \
	for (typeof(*(array)->items) *(item) = (array)->items; \
	     (item) && (item) < (array)->items + (array)->count; (item)++)

bool array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);
bool array_prefault_tail(void *items, size_t count, size_t more, size_t item_size);
bool array_zero_tail(void *items, size_t *count, size_t wanted, size_t item_size);
