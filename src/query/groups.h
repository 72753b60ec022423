/* Groups a profile's label sets by their event and some of their keys. */
#pragma once

#include "profile/profile.h"

/* Groups are numbered in the order of their first samples. Zeroed means empty. */
struct label_groups {
	struct intern sets; /* the labels that each group's samples share */
	id_list by_set;	    /* by the profile's label set; INTERN_NONE for one that has no row */
};

#define SCOPED_GROUPS SCOPED(label_groups_free) struct label_groups

/* The keys end with NULL. False when memory runs out. */
bool label_groups_build(struct label_groups *groups, const struct profile *profile,
			const char *const *keys);
void label_groups_free(struct label_groups *groups);

/* The keys of a thread under one name. */
#define THREAD_LABELS ((const char *const[]){ LABEL_COMM, LABEL_PID, LABEL_TID, NULL })

static inline size_t group_count(const struct label_groups *groups)
{
	return groups->sets.entries.count;
}

static inline uint32_t group_of(const struct label_groups *groups, const struct profile_row *row)
{
	return groups->by_set.items[row->labels];
}

static inline const struct label_set *group_labels(const struct label_groups *groups,
						   uint32_t group)
{
	return label_set_at(&groups->sets, group);
}
