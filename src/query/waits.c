#include "query/waits.h"

struct row_wait {
	uint64_t key, length;
};

static uint64_t wait_key(uint32_t group, uint32_t site)
{
	return (uint64_t)group << 32 | site;
}

static int compare_waits(const void *first, const void *second)
{
	const struct row_wait *a = first, *b = second;

	return COMPARE(a->key, b->key) ?: COMPARE(a->length, b->length);
}

typedef ARRAY(struct row_wait) row_wait_list;

static bool list_waits(row_wait_list *waits, const struct query *query)
{
	const struct profile *profile = query->profile;
	SCOPED_FREE bool *is_taken = calloc(profile->rows.count + 1, sizeof *is_taken);
	uint64_t previous_end = 0;

	if (!is_taken)
		return false;
	for (size_t i = 0;
	     i < (query->options.subset ? query->options.subset->count : profile->rows.count);
	     i++) {
		uint32_t row = query->options.subset ? query->options.subset->items[i] : i;

		is_taken[row] =
			label_set_is_wait(profile_labels_of(profile, &profile->rows.items[row]));
	}
	array_for (sample, &profile->samples) {
		const struct profile_row *row = &profile->rows.items[sample->row];

		if (!is_taken[sample->row])
			continue;
		struct row_wait wait = { wait_key(group_of(&query->groups, row),
						  query->sites.self_site_by_leaf.items[row->leaf]),
					 sample->weight };
		struct row_wait *last = waits->count ? &waits->items[waits->count - 1] : NULL;

		if (last && last->key == wait.key &&
		    previous_end == sample->time - sample->weight &&
		    label_set_has_state(profile_labels_of(profile, row), STATE_RUNNABLE))
			last->length += wait.length;
		else if (!array_push(waits, wait))
			return false;
		previous_end = sample->time;
	}
	return true;
}

bool wait_summary_build(struct wait_summary *summary, const struct query *query)
{
	row_wait_list waits = { 0 };
	bool ok = list_waits(&waits, query);

	array_sort(&waits, compare_waits);
	for (size_t first = 0, end = 0; ok && first < waits.count; first = end) {
		const struct row_wait *own = &waits.items[first];

		while (end < waits.count && waits.items[end].key == own->key)
			end++;
		size_t count = end - first;
		union map_value *slot = map_insert(&summary->by_row, own->key);

		/* Percentiles are by nearest rank, so each is the length of a real wait. */
		ok = slot && array_push(&summary->list,
					(struct wait_lengths){ count, own[(count - 1) / 2].length,
							       own[(count * 99 - 1) / 100].length,
							       own[count - 1].length });
		if (ok)
			slot->number = summary->list.count - 1;
	}
	array_free(&waits);
	return ok;
}

struct wait_lengths wait_summary_of(const struct wait_summary *summary, const struct query_row *row)
{
	const union map_value *slot = map_find(&summary->by_row, wait_key(row->group, row->site));

	return slot ? summary->list.items[slot->number] : (struct wait_lengths){ 0 };
}

void wait_summary_free(struct wait_summary *summary)
{
	map_free(&summary->by_row);
	array_free(&summary->list);
}
