/* With -G, sideband covers the whole machine, because any process may join the cgroup later. This
 * tells which processes are in it, so that only their files are copied to the store. */
#pragma once

#include <pthread.h>

#include "base/map.h"
#include "events/target.h"

struct cgroup_filter {
	const char *names; /* comma-separated; NULL if every process is a target */
	pthread_mutex_t lock;
	struct map sampled; /* pids */
};

void cgroup_filter_init(struct cgroup_filter *filter, const struct event_target *target,
			size_t event_count);
void cgroup_filter_free(struct cgroup_filter *filter);

/* All of these are thread-safe. */

/* Returns whether the process is in one of the cgroups now. */
bool cgroup_filter_admits(const struct cgroup_filter *filter, int32_t pid);
/* A sample also shows that its process is in a cgroup, even if it was moved there later. */
bool cgroup_filter_add_sampled(struct cgroup_filter *filter, int32_t pid);
/* Returns the pids added since the last call. The caller frees the map. */
struct map cgroup_filter_take_sampled(struct cgroup_filter *filter);
