#include "export/sums.h"

static uint32_t open_sum(struct sums *sums, uint32_t item, uint32_t group)
{
	bool added =
		sums->all.count < UINT32_MAX && array_push(&sums->all, (struct sum){ item, group });

	return added ? sums->all.count : 0;
}

static uint32_t find_sum(struct sums *sums, uint32_t item, uint32_t group)
{
	if (!array_extend(&sums->first_by_item, (size_t)item + 1))
		return 0;
	uint32_t *first = &sums->first_by_item.items[item];

	if (!*first)
		return *first = open_sum(sums, item, group);
	if (sums->all.items[*first - 1].group == group)
		return *first;
	union map_value *later = map_insert(&sums->later, (uint64_t)item << 32 | group);

	if (later && !later->number)
		later->number = open_sum(sums, item, group);
	return later ? later->number : 0;
}

bool sums_add(struct sums *sums, uint32_t item, uint32_t group, uint64_t weight)
{
	uint32_t after = find_sum(sums, item, group);

	if (!after)
		return false;
	sums->all.items[after - 1].samples++;
	sums->all.items[after - 1].weight += weight;
	return true;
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
