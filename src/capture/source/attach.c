/* Attaching races with clone(). A thread created before its parent's events were opened needs its
 * own events. A thread created afterwards has inherited them, and opening more would sample it
 * twice. A thread created in between has inherited an unknown subset. In that case the parent's
 * events are closed, which also removes the inherited copies, and both threads are opened again.
 * The times of the FORK records tell the three cases apart. */
#include "capture/source/attach.h"

#include "base/map.h"
#include "base/system.h"
#include "capture/records.h"
#include "events/syscall.h"
#include "format/sideband.h"

/* The time allowed between clone() copying the events and the kernel writing the FORK record. */
#define CLONE_NS NS_PER_MS

enum { MAX_SCANS = 50, SPARE_FDS = 256, MAX_ANCESTORS = 1 << 16 };

struct time_window {
	uint64_t start, end;
};

struct attach_thread {
	struct time_window open_window; /* when its own events were opened, or zero */
	struct time_window fork_window; /* when its FORK appeared, or zero */
	int32_t parent;
};

struct attach_state {
	struct counter_set *counters;
	struct ring_set *rings;
	struct event_target *target;
	int_list new_processes;
	size_t denied;
	struct map threads; /* by tid */
	struct arena states;
	struct buffer records;
	uint64_t last_read_ns, clone_ns;
};

static struct attach_thread *state_of(struct attach_state *a, int32_t tid, struct reel_error *err)
{
	union map_value *slot = map_insert(&a->threads, (uint32_t)tid);

	if (slot && !slot->pointer)
		slot->pointer = arena_alloc(&a->states, sizeof(struct attach_thread));
	if (!slot || !slot->pointer)
		fail_no_memory(err);
	return slot ? slot->pointer : NULL;
}

static bool read_forks(struct attach_state *a, struct reel_error *err)
{
	struct time_window window = { .start = a->last_read_ns };

	a->last_read_ns = clock_ns(CLOCK_MONOTONIC);
	a->records.size = 0;
	array_for (ring, &a->rings->of[RING_SIDEBAND])
		ring_read_all(ring, &a->records);
	window.end = clock_ns(CLOCK_MONOTONIC);

	records_for (record, a->records.data, a->records.size) {
		struct task_record fork;

		if (record.type != RECORD_FORK || !task_decode(&record, &fork))
			continue;
		struct attach_thread *thread = state_of(a, fork.tid, err);
		if (!thread)
			return false;
		thread->fork_window = window;
		thread->parent = fork.parent_tid;
		if (fork.pid == fork.tid && !array_push(&a->new_processes, fork.pid))
			return fail_no_memory(err);
	}
	return buffer_check(&a->records, err);
}

static bool inherits(const struct attach_state *a)
{
	return a->counters->plan->events.items[0].attr.inherit;
}

enum coverage { COVERED, UNCOVERED, MAYBE_COVERED };

/* Walks up to the nearest ancestor that has its own events, and sets *root to that ancestor. */
static enum coverage coverage_of(const struct attach_state *a, int32_t tid, int32_t *root)
{
	const struct attach_thread *thread = map_pointer(&a->threads, (uint32_t)tid);

	if (thread && thread->open_window.end)
		return COVERED;
	if (!inherits(a))
		return UNCOVERED;
	for (int depth = 0; thread && thread->fork_window.end && depth < MAX_ANCESTORS; depth++) {
		struct time_window fork_window = thread->fork_window;

		*root = thread->parent;
		thread = map_pointer(&a->threads, (uint32_t)*root);
		if (!thread || !thread->open_window.end)
			continue;
		if (fork_window.end <= thread->open_window.start)
			return UNCOVERED;
		return fork_window.start >= thread->open_window.end + a->clone_ns ? COVERED
										  : MAYBE_COVERED;
	}
	return UNCOVERED;
}

/* A non-dumpable process, such as ssh-agent, cannot be monitored even by its own user. */
static bool is_own_but_undumpable(const struct event_target *target, int32_t tid)
{
	return target->options->user && target->uid == geteuid() && !may_monitor_thread(tid);
}

static bool open_thread(struct attach_state *a, int32_t tid, struct reel_error *err)
{
	struct attach_thread *thread = state_of(a, tid, err);

	if (thread && thread->open_window.end)
		counters_close_thread(a->counters, tid);
	if (!thread || !read_forks(a, err))
		return false;
	thread->open_window.start = clock_ns(CLOCK_MONOTONIC);
	bool ok = counters_open(a->counters, tid, err);
	thread->open_window.end = clock_ns(CLOCK_MONOTONIC);
	if (ok || err->errnum != EACCES || !is_own_but_undumpable(a->target, tid))
		return ok;
	counters_close_thread(a->counters, tid);
	a->denied++;
	return true;
}

/* Waits for clones in progress. It polls the rings continuously, to time each FORK precisely. */
static bool wait_for_clones(struct attach_state *a, struct reel_error *err)
{
	for (uint64_t until = clock_ns(CLOCK_MONOTONIC) + a->clone_ns; a->last_read_ns < until;)
		if (!read_forks(a, err))
			return false;
	return true;
}

static bool open_uncovered_threads(struct attach_state *a, const task_list *tasks, bool may_reopen,
				   bool *changed, struct reel_error *err)
{
	array_for (task, tasks) {
		int32_t root = 0;
		enum coverage coverage = coverage_of(a, task->tid, &root);

		if (coverage == COVERED || (coverage == MAYBE_COVERED && !may_reopen))
			continue;
		*changed = true;
		if ((coverage == MAYBE_COVERED && !open_thread(a, root, err)) ||
		    !open_thread(a, task->tid, err))
			return false;
	}
	return true;
}

static bool attach_until_stable(struct attach_state *a, task_list *tasks, struct reel_error *err)
{
	bool changed = true;

	for (int scan = 0; changed && scan < 2 * MAX_SCANS; scan++) {
		changed = false;
		/* The margin shrinks, or a parent that clones often would never get outside it. */
		a->clone_ns = CLONE_NS / (1 + scan);
		if (!wait_for_clones(a, err) || !target_list_tasks(a->target, tasks, err) ||
		    !wait_for_clones(a, err) ||
		    !open_uncovered_threads(a, tasks, scan < MAX_SCANS, &changed, err))
			return false;
		changed &= inherits(a);
		if (scan == MAX_SCANS)
			notify(a->counters->notices, NOTICE_WARNING,
			       "the target kept creating threads during the attach, so one may be "
			       "only partly recorded");
	}
	return true;
}

/* Attaching consumed these processes' first sideband, so they too must be synthesized from
 * /proc. */
static bool list_descendants(struct attach_state *a, struct reel_error *err)
{
	array_for (pid, &a->new_processes) {
		int32_t root;

		if (coverage_of(a, *pid, &root) != UNCOVERED &&
		    !array_push(&a->target->descendants, *pid))
			return fail_no_memory(err);
	}
	return true;
}

bool attach_to_threads(struct counter_set *counters, struct ring_set *rings,
		       struct event_target *target, struct reel_error *err)
{
	struct attach_state a = {
		.counters = counters,
		.rings = rings,
		.target = target,
		.last_read_ns = clock_ns(CLOCK_MONOTONIC),
	};
	task_list tasks = { 0 };
	bool ok = attach_until_stable(&a, &tasks, err) && list_descendants(&a, err);

	if (ok && a.denied)
		notify(counters->notices, NOTICE_WARNING,
		       "leaving out %zu of your threads, which only root may record", a.denied);
	array_free(&tasks);
	array_free(&a.new_processes);
	map_free(&a.threads);
	arena_free(&a.states);
	buffer_free(&a.records);
	if (!ok || counters_next_alive(counters) >= 0)
		return ok;
	fail_errnum(err, ESRCH, "cannot attach");
	return advise(err, "the target has no running thread; 'ps -eL' lists what is running");
}

bool attach_limit_fds(struct event_plan *plan, const struct event_target *target,
		      struct reel_error *err)
{
	struct planned_event *sideband = &plan->events.items[plan->sideband];
	task_list tasks = { 0 };
	bool ok = target_list_tasks(target, &tasks, err);
	uint64_t needed = tasks.count * target->followed.count *
			  (plan->events.count + (target->is_per_thread ? RING_KINDS : 0));

	array_for (event, &plan->events)
		needed += event->counts_threads ? tasks.count * (2 * target->cpus.count + 1) : 0;
	array_free(&tasks);
	if (needed + SPARE_FDS > raise_fd_limit(needed) &&
	    may_monitor_cpu(target->online.items[0])) {
		sideband->is_cpu_wide = true;
		sideband->cpus = &target->online;
		sideband->attr.inherit = false;
	}
	return ok;
}
