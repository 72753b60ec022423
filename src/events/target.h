/* The target: the tasks, CPUs or cgroups to monitor, validated against this machine. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/units.h"

/* With no tasks, CPUs or cgroups, the target is the command, or without one the whole machine. */
struct target_options {
	int_list pids, tids;
	const char *user;
	bool all_cpus;
	int_list cpus;
	bool per_thread;      /* one event for each thread, not one for each thread and CPU */
	const char *cgroups;  /* one name for all events, or a comma-separated name for each */
	char *const *command; /* runs with any target; its exit ends the recording */
};

enum target_kind {
	TARGET_COMMAND,
	TARGET_TASKS, /* threads that exist already */
	TARGET_CPUS,  /* CPU-wide, optionally restricted to cgroups */
};

struct event_target {
	const struct target_options *options;
	enum target_kind kind;
	uid_t uid;
	bool is_per_thread;
	int_list online; /* at the start */
	/* The CPUs on which the target is followed, or with `is_per_thread` just -1. A task's
	 * events can be opened on an offline CPU, so they are ready when it comes online. */
	int_list followed;
	int_list cpus;	      /* those of them to sample on */
	int_list cgroup_fds;  /* by event; -1 for none */
	int_list descendants; /* processes that inherited the events while we attached */
};

struct task_id {
	int32_t pid, tid;
};

typedef ARRAY(struct task_id) task_list;

enum target_kind target_kind_of(const struct target_options *requested);
/* `event_count` is the number of events that the cgroups pair with. */
bool target_resolve(struct event_target *target, const struct target_options *requested,
		    size_t event_count, const struct notices *notices, struct reel_error *err);
/* Lists the threads that the target covers now. The threads of one process are adjacent. */
bool target_list_tasks(const struct event_target *target, task_list *tasks, struct reel_error *err);
void target_free(struct event_target *target);

/* Finds where the perf_event controller is mounted: in a cgroup v1 hierarchy if one has it, and
 * otherwise in v2. */
bool find_cgroup_root(char root[PATH_MAX]);

static inline int target_cgroup(const struct event_target *target, size_t event)
{
	const int_list *fds = &target->cgroup_fds;

	return fds->count == 1 ? fds->items[0] : event < fds->count ? fds->items[event] : -1;
}
