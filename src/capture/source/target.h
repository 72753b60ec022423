/* Whom and where to record, checked against this machine. */
#pragma once

#include "capture/options.h"

enum target_kind {
	TARGET_COMMAND,
	TARGET_TASKS, /* threads that exist already */
	TARGET_CPUS,  /* whatever runs there, perhaps within a cgroup */
};

struct target {
	const struct target_options *options;
	enum target_kind kind;
	uid_t uid;
	int_list online, cpus; /* every CPU, and those to sample on */
	int_list cgroup_fds;   /* by event; -1 for none */
	int_list heirs;	       /* processes that it started, with the events, while we attached */
};

struct task_id {
	int32_t pid, tid;
};

typedef ARRAY(struct task_id) task_list;

bool target_resolve(struct target *target, const struct record_options *options,
		    struct reel_error *err);
/* The threads that it covers at this moment; those of one process are adjacent. */
bool target_list_tasks(const struct target *target, task_list *tasks, struct reel_error *err);
void target_free(struct target *target);

static inline int target_cgroup(const struct target *target, size_t event)
{
	const int_list *fds = &target->cgroup_fds;

	return fds->count == 1 ? fds->items[0] : event < fds->count ? fds->items[event] : -1;
}
