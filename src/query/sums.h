/* Amounts summed by two ids: an item, such as a stack or a function, and a group of label sets.
 * Sums are numbered in the order of their first amounts. Zeroed means empty. */
#pragma once

#include "profile/profile.h"

struct sum {
	uint32_t item, group;
	struct amount amount;
};

struct sums {
	ARRAY(struct sum) all;
	/* Both hold a sum's id plus one. Most items are in one group, and need no map entry. */
	id_list first_by_item;
	struct map later;
};

uint32_t sums_find_slowly(struct sums *sums, uint32_t item, uint32_t group);

/* The id of the pair's sum, which starts at zero. PROFILE_NONE when memory runs out. */
static inline uint32_t sums_find(struct sums *sums, uint32_t item, uint32_t group)
{
	uint32_t first = item < sums->first_by_item.count ? sums->first_by_item.items[item] : 0;

	if (likely(first && sums->all.items[first - 1].group == group))
		return first - 1;
	return sums_find_slowly(sums, item, group);
}

static ALWAYS_INLINE void sums_prefetch(const struct sums *sums, uint32_t item)
{
	if (item < sums->first_by_item.count)
		__builtin_prefetch(&sums->first_by_item.items[item]);
}

/* The next step, for an item that sums_prefetch has had. */
static ALWAYS_INLINE void sums_prefetch_first(const struct sums *sums, uint32_t item)
{
	if (item < sums->first_by_item.count && sums->first_by_item.items[item])
		__builtin_prefetch(&sums->all.items[sums->first_by_item.items[item] - 1]);
}

/* False when memory runs out. */
static inline bool sums_add(struct sums *sums, uint32_t item, uint32_t group, struct amount amount)
{
	uint32_t id = sums_find(sums, item, group);

	if (likely(id != PROFILE_NONE))
		amount_add(&sums->all.items[id].amount, amount);
	return id != PROFILE_NONE;
}

/* Its cost follows the number of sums, not of items. */
void sums_clear(struct sums *sums);
void sums_free(struct sums *sums);
