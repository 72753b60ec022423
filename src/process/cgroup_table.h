/* A machine's cgroups by id, from its CGROUP records. The kernel never reuses an id in one boot. */
#pragma once

#include "base/map.h"
#include "format/encode.h"

#define UNKNOWN_CGROUP "unknown" /* as in perf */

/* Immutable. A name that the path does not give is NULL; see cgroup_path.h. */
struct cgroup {
	uint64_t id;
	const char *path, *container, *pod, *unit;
};

/* Zeroed means empty. */
struct cgroup_table {
	struct map by_id;
};

/* Applies a CGROUP record. An id keeps its first path, so a struct cgroup lasts until it is
 * removed. A record that cannot be decoded fails with REEL_CORRUPT, and changes nothing. */
bool cgroup_table_apply(struct cgroup_table *table, const struct record *record,
			struct reel_error *err);
/* An id that no record has named gives a cgroup with the id 0 and the path UNKNOWN_CGROUP. */
const struct cgroup *cgroup_table_find(const struct cgroup_table *table, uint64_t id);
void cgroup_table_remove(struct cgroup_table *table, uint64_t id);
/* Appends the records that would rebuild the table. */
void cgroup_table_replay(const struct cgroup_table *table, const struct sample_id *sample_id,
			 struct buffer *out);
void cgroup_table_free(struct cgroup_table *table);
