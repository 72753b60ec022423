#include "query/groups.h"

static bool is_listed(const char *const *keys, const char *key)
{
	while (*keys && strcmp(*keys, key) != 0)
		keys++;
	return *keys;
}

static uint32_t add_group(struct label_groups *groups, const struct label_set *set,
			  const char *const *keys)
{
	struct label kept[MAX_LABELS];
	size_t count = 0;

	for (const struct label *label = set->labels; label < set->labels + set->count; label++)
		if (is_listed(keys, label->key))
			kept[count++] = *label;
	return label_set_intern(&groups->sets, set->event, kept, count);
}

bool label_groups_build(struct label_groups *groups, const struct profile *profile,
			const char *const *keys)
{
	if (!array_extend(&groups->by_set, profile->label_sets.entries.count))
		return false;
	array_for (group, &groups->by_set)
		*group = INTERN_NONE;
	array_for (row, &profile->rows) {
		uint32_t *group = &groups->by_set.items[row->labels];

		if (*group == INTERN_NONE &&
		    (*group = add_group(groups, profile_labels_of(profile, row), keys)) ==
			    INTERN_NONE)
			return false;
	}
	return true;
}

void label_groups_free(struct label_groups *groups)
{
	intern_free(&groups->sets);
	array_free(&groups->by_set);
}
