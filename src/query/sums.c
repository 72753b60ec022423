#include "query/sums.h"

/* Returns its id plus one, or 0. */
static uint32_t new_sum(struct sums *sums, uint32_t item, uint32_t group)
{
	bool added = sums->all.count < UINT32_MAX &&
		     array_push(&sums->all, (struct sum){ .item = item, .group = group });

	return added ? sums->all.count : 0;
}

uint32_t sums_find_slowly(struct sums *sums, uint32_t item, uint32_t group)
{
	if (!array_extend(&sums->first_by_item, (size_t)item + 1))
		return PROFILE_NONE;
	uint32_t *first = &sums->first_by_item.items[item];

	if (!*first)
		return (*first = new_sum(sums, item, group)) - 1;
	union map_value *later = map_insert(&sums->later, (uint64_t)item << 32 | group);

	if (later && !later->number)
		later->number = new_sum(sums, item, group);
	return later ? later->number - 1 : PROFILE_NONE;
}

void sums_clear(struct sums *sums)
{
	array_for (sum, &sums->all)
		sums->first_by_item.items[sum->item] = 0;
	sums->all.count = 0;
	map_free(&sums->later);
}

void sums_free(struct sums *sums)
{
	array_free(&sums->all);
	array_free(&sums->first_by_item);
	map_free(&sums->later);
}
