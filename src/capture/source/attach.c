/* A thread born before its creator's events were opened needs its own. One born afterwards has
 * inherited them, and its own would sample it twice. One born meanwhile has some of them, and
 * nothing tells which: then the creator's events are closed, which takes them from its heirs too,
 * and both start afresh. FORK records tell the three cases apart. */
#include "capture/source/attach.h"

#include "base/map.h"
#include "base/system.h"
#include "capture/records.h"
#include "events/syscall.h"
#include "format/sideband.h"

/* Between a clone's copying of the events and its FORK record. */
#define CLONE_NS NS_PER_MS

enum { MAX_SCANS = 50, SPARE_DESCRIPTORS = 256, MAX_LINEAGE = 1 << 16 };

struct span {
	uint64_t start, end;
};

struct thread_state {
	struct span opening; /* of its own events; zero if it has none */
	struct span birth;   /* within which its FORK appeared; zero if none has */
	int32_t creator;
};

struct attacher {
	struct counters *counters;
	struct ring_set *rings;
	struct target *target;
	int_list new_processes;
	size_t refusals;
	struct map threads; /* by tid */
	struct arena states;
	struct buffer records;
	uint64_t last_look, clone_ns;
};

static struct thread_state *state_of(struct attacher *a, int32_t tid, struct reel_error *err)
{
	union map_value *slot = map_insert(&a->threads, (uint32_t)tid);

	if (slot && !slot->pointer)
		slot->pointer = arena_alloc(&a->states, sizeof(struct thread_state));
	if (!slot || !slot->pointer)
		fail_no_memory(err);
	return slot ? slot->pointer : NULL;
}

static bool look_for_births(struct attacher *a, struct reel_error *err)
{
	struct span window = { .start = a->last_look };

	a->last_look = clock_ns(CLOCK_MONOTONIC);
	a->records.size = 0;
	array_for (ring, &a->rings->of[RING_SIDEBAND])
		ring_read_all(ring, &a->records);
	window.end = clock_ns(CLOCK_MONOTONIC);

	records_for (record, a->records.data, a->records.size) {
		struct task_record fork;

		if (record.type != RECORD_FORK || !task_decode(&record, &fork))
			continue;
		struct thread_state *thread = state_of(a, fork.tid, err);
		if (!thread)
			return false;
		thread->birth = window;
		thread->creator = fork.parent_tid;
		if (fork.pid == fork.tid && !array_push(&a->new_processes, fork.pid))
			return fail_no_memory(err);
	}
	return buffer_check(&a->records, err);
}

enum coverage { COVERED, UNCOVERED, IN_DOUBT };

/* Follows creators up to the first that has events of its own, and sets *root to it. */
static enum coverage coverage_of(const struct attacher *a, int32_t tid, int32_t *root)
{
	const struct thread_state *thread = map_pointer(&a->threads, (uint32_t)tid);

	if (thread && thread->opening.end)
		return COVERED;
	for (int depth = 0; thread && thread->birth.end && depth < MAX_LINEAGE; depth++) {
		struct span birth = thread->birth;

		*root = thread->creator;
		thread = map_pointer(&a->threads, (uint32_t)*root);
		if (!thread || !thread->opening.end)
			continue;
		if (birth.end <= thread->opening.start)
			return UNCOVERED;
		return birth.start >= thread->opening.end + a->clone_ns ? COVERED : IN_DOUBT;
	}
	return UNCOVERED;
}

/* A program that holds secrets, such as ssh-agent, shuts out its own user. */
static bool is_own_but_private(const struct target *target, int32_t tid)
{
	return target->options->user && target->uid == geteuid() && !may_watch_thread(tid);
}

static bool open_thread(struct attacher *a, int32_t tid, struct reel_error *err)
{
	struct thread_state *thread = state_of(a, tid, err);

	if (thread && thread->opening.end)
		counters_close_thread(a->counters, tid);
	if (!thread || !look_for_births(a, err))
		return false;
	thread->opening.start = clock_ns(CLOCK_MONOTONIC);
	bool ok = counters_open(a->counters, tid, err);
	thread->opening.end = clock_ns(CLOCK_MONOTONIC);
	if (ok || err->errnum != EACCES || !is_own_but_private(a->target, tid))
		return ok;
	counters_close_thread(a->counters, tid);
	a->refusals++;
	return true;
}

/* Lets the clones in progress finish, looking often so that each birth is timed closely. */
static bool settle(struct attacher *a, struct reel_error *err)
{
	for (uint64_t until = clock_ns(CLOCK_MONOTONIC) + a->clone_ns; a->last_look < until;)
		if (!look_for_births(a, err))
			return false;
	return true;
}

static bool cover(struct attacher *a, const task_list *tasks, bool may_reopen, bool *changed,
		  struct reel_error *err)
{
	array_for (task, tasks) {
		int32_t root = 0;
		enum coverage coverage = coverage_of(a, task->tid, &root);

		if (coverage == COVERED || (coverage == IN_DOUBT && !may_reopen))
			continue;
		*changed = true;
		if ((coverage == IN_DOUBT && !open_thread(a, root, err)) ||
		    !open_thread(a, task->tid, err))
			return false;
	}
	return true;
}

static bool attach_until_stable(struct attacher *a, task_list *tasks, struct reel_error *err)
{
	bool inherits = a->counters->plan->events.items[0].attr.inherit, changed = true;

	for (int scan = 0; changed && scan < 2 * MAX_SCANS; scan++) {
		changed = false;
		/* A busy creator is always within a generous margin of its next clone. */
		a->clone_ns = CLONE_NS / (1 + scan);
		if (!settle(a, err) || !target_list_tasks(a->target, tasks, err) ||
		    !settle(a, err) || !cover(a, tasks, scan < MAX_SCANS, &changed, err))
			return false;
		changed &= inherits;
		if (scan == MAX_SCANS)
			notify(a->counters->notices, NOTICE_WARNING,
			       "threads kept starting while we attached; one may be recorded in "
			       "part");
	}
	return true;
}

/* Their first sideband has been consumed here, so they too must be described from /proc. */
static bool adopt_heirs(struct attacher *a, struct reel_error *err)
{
	array_for (pid, &a->new_processes) {
		int32_t root;

		if (coverage_of(a, *pid, &root) != UNCOVERED &&
		    !array_push(&a->target->heirs, *pid))
			return fail_no_memory(err);
	}
	return true;
}

bool attach(struct counters *counters, struct ring_set *rings, struct target *target,
	    struct reel_error *err)
{
	struct attacher a = { counters, rings, target, .last_look = clock_ns(CLOCK_MONOTONIC) };
	task_list tasks = { 0 };
	bool ok = attach_until_stable(&a, &tasks, err) && adopt_heirs(&a, err);

	if (ok && a.refusals)
		notify(counters->notices, NOTICE_WARNING,
		       "leaving out %zu of your threads, which only root may record", a.refusals);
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

bool attach_economize(struct plan *plan, const struct target *target, struct reel_error *err)
{
	struct planned_event *sideband = &plan->events.items[plan->sideband];
	task_list tasks = { 0 };
	bool ok = target_list_tasks(target, &tasks, err);
	uint64_t needed = tasks.count * plan->events.count * target->online.count;

	array_free(&tasks);
	if (needed + SPARE_DESCRIPTORS > raise_descriptor_limit(needed) &&
	    may_watch_cpu(target->online.items[0])) {
		sideband->is_cpu_wide = true;
		sideband->attr.inherit = false;
	}
	return ok;
}
