/* Samples added up by a pair of numbers: a dense one that has many values, such as a stack's, and
 * a group that has few. Sums stay in the order of their first samples. Zeroed means empty. */
#pragma once

#include "base/array.h"
#include "base/map.h"

struct sum {
	uint32_t item, group;
	uint64_t samples, weight;
};

struct sums {
	ARRAY(struct sum) all;
	/* Both hold an index plus one. An item's first group needs no place in the map. */
	ARRAY(uint32_t) first_by_item;
	struct map later;
};

/* False when memory runs out. */
bool sums_add(struct sums *sums, uint32_t item, uint32_t group, uint64_t weight);
/* Takes time by the sums that there are, not by the items that there have been. */
void sums_clear(struct sums *sums);
void sums_free(struct sums *sums);
