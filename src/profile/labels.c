#include "profile/labels.h"

uint32_t label_set_intern(struct intern *sets, uint32_t event, const struct label *labels,
			  size_t count)
{
	union {
		struct label_set set;
		uint8_t room[sizeof(struct label_set) + MAX_LABELS * sizeof *labels];
	} key;

	assert(count <= MAX_LABELS);
	key.set.event = event;
	key.set.count = count;
	memcpy(key.set.labels, labels, count * sizeof *labels);
	return intern_add(sets, &key, sizeof key.set + count * sizeof *labels);
}

const struct label *label_find(const struct label_set *set, const char *key)
{
	for (const struct label *label = set->labels; label < set->labels + set->count; label++)
		if (*label->key == *key && strcmp(label->key, key) == 0)
			return label;
	return NULL;
}
