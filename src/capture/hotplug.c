#include "capture/hotplug.h"

#include <inttypes.h>

#include "base/system.h"
#include "capture/recorder_internal.h"
#include "capture/source/event_clock.h"
#include "capture/source/synthesize.h"
#include "events/cpus.h"
#include "events/pmu.h"

/* This is a little less than a tick, so that a check needs no wakeup of its own. */
#define LONG_INTERVAL_NS (400 * NS_PER_MS)
/* A CPU that has just gone offline often returns soon. The interval grows from here with the time
 * since the last change. */
#define SHORT_INTERVAL_NS (5 * NS_PER_MS)
#define INTERVAL_DIVISOR 32

/* One check's work on the CPUs that have come online. */
struct cpu_arrivals {
	struct recorder *r;
	task_list tasks;     /* those that have the events, once they are needed */
	uint64_t clock_time; /* before the first event was opened */
	bool has_clock_time, missed_sideband;
};

/* The outcome for one CPU. */
struct arrival {
	int cpu;
	bool is_ready, has_gap, has_threads;
};

static void schedule_check(struct hotplug *h, uint64_t now, bool any_offline)
{
	uint64_t interval = MAX((now - h->last_change_ns) / INTERVAL_DIVISOR, SHORT_INTERVAL_NS);
	bool is_urgent = h->has_cpu_wide_events && any_offline && interval < LONG_INTERVAL_NS;

	h->last_check_ns = now;
	h->deadline_ns = is_urgent ? now + interval : UINT64_MAX;
}

bool hotplug_start(struct recorder *r, struct reel_error *err)
{
	struct hotplug *h = &r->hotplug;
	const int_list *online = &r->target.online;
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	int_list present = { 0 }, possible = { 0 };
	bool ok = cpus_read("present", &present, err) && cpus_read("possible", &possible, err);
	bool are_all_online = online->count == possible.count;

	h->present_count = present.count;
	array_free(&present);
	array_free(&possible);
	if (!ok)
		return false;
	array_for (event, &r->plan.events)
		h->has_cpu_wide_events |= event->is_cpu_wide && !event->spec.is_uncore;
	h->covers_every_cpu = are_all_online && !h->has_cpu_wide_events;
	if (!array_extend(&h->cpus, (size_t)online->items[online->count - 1] + 1))
		return fail_no_memory(err);
	array_for (cpu, &h->cpus)
		cpu->checked_ns = now;
	array_for (cpu, online) {
		h->cpus.items[*cpu].is_recorded = true;
		h->cpus.items[*cpu].generation = h->has_cpu_wide_events ? cpu_generation(*cpu) : 0;
	}
	h->last_full_check_ns = h->last_change_ns = now;
	schedule_check(h, now, online->count < h->present_count);
	return true;
}

/* A hybrid CPU's PMUs list only the CPUs that are online, so the list is read again. */
static bool pmu_covers(const struct recorder *r, const struct planned_event *event, int cpu)
{
	if (!event->spec.cpus.count || int_list_has(&event->spec.cpus, cpu))
		return true;
	array_for (member, &r->plan.events)
		if (member->spec.leader == event->spec.leader && member->spec.cpus_given)
			return false;
	array_for (member, &r->plan.events)
		if (member->spec.leader == event->spec.leader && member->spec.pmu &&
		    pmu_lists_cpu(&r->options->sources, member->spec.pmu, cpu))
			return true;
	return false;
}

static bool needs_opening(const struct recorder *r, size_t index, int cpu)
{
	const struct planned_event *event = &r->plan.events.items[index];
	const int_list *requested = &r->target.options->cpus;

	/* The kernel itself moves an uncore event to another CPU. */
	if (event->spec.is_uncore || planned_event_runs_on(event, -1) ||
	    (index != r->plan.sideband && requested->count && !int_list_has(requested, cpu)))
		return false;
	if (!event->is_cpu_wide)
		array_for (counter, &r->counters.list)
			if (counter->event == index && counter->cpu == cpu)
				return false;
	return pmu_covers(r, event, cpu);
}

static void forget_retired_ids(struct recorder *r)
{
	size_t kept = 0;

	array_for (retired, &r->hotplug.retired) {
		if (ring_has_passed(ring_set_find(&r->rings, retired->ring, retired->cpu),
				    retired->head))
			record_layout_forget_id(&r->pipeline.layout, retired->id);
		else
			r->hotplug.retired.items[kept++] = *retired;
	}
	r->hotplug.retired.count = kept;
}

static bool retire_id(struct recorder *r, const struct counter *counter, struct reel_error *err)
{
	enum ring_kind kind = r->plan.events.items[counter->event].ring;
	struct retired_id retired = {
		.id = counter->id,
		.head = ring_head(ring_set_find(&r->rings, kind, counter->cpu)),
		.ring = kind,
		.cpu = counter->cpu,
	};

	return array_push(&r->hotplug.retired, retired) || fail_no_memory(err);
}

static bool open_late(struct recorder *r, size_t index, int32_t tid, int cpu,
		      struct reel_error *err)
{
	const struct planned_event *event = &r->plan.events.items[index];
	const struct counter *dead = tid < 0 ? counters_find(&r->counters, index, tid, cpu) : NULL;
	uint64_t listed_id =
		dead ? dead->listed_id : record_layout_spare_id(&r->pipeline.layout, index, cpu);
	struct counter *counter;

	if (!listed_id)
		return fail(err, REEL_UNSUPPORTED, "a recording with :S cannot gain counters");
	struct counter replaced = dead ? *dead : (struct counter){ 0 };

	if (!counters_open_late(&r->counters, index, tid, cpu, &counter, err) ||
	    (dead && !retire_id(r, &replaced, err)))
		return false;
	if (!counter)
		return true;
	counter->listed_id = listed_id;
	if (event->ring != RING_SIDEBAND &&
	    !record_layout_add_id(&r->pipeline.layout, counter, err))
		return false;
	counters_start_late(&r->counters, counter);
	return true;
}

static bool open_on_target(struct cpu_arrivals *a, size_t index, int cpu, struct reel_error *err)
{
	if (!a->has_clock_time)
		a->clock_time = read_event_clock(&a->r->options->sampling);
	a->has_clock_time = true;
	if (a->r->plan.events.items[index].is_cpu_wide)
		return open_late(a->r, index, -1, cpu, err);
	/* The list is made before any thread has the event, so none of them has inherited it. */
	if (!a->tasks.count && (!record_pipeline_read_sideband(&a->r->pipeline, err) ||
				!recorder_list_tasks(a->r, &a->tasks, err)))
		return false;
	array_for (task, &a->tasks)
		if (!open_late(a->r, index, task->tid, cpu, err))
			return false;
	return true;
}

static void open_if_needed(struct cpu_arrivals *a, size_t index, struct arrival *arrival)
{
	const struct planned_event *event = &a->r->plan.events.items[index];
	struct reel_error err;

	if (!arrival->is_ready || !needs_opening(a->r, index, arrival->cpu))
		return;
	if (open_on_target(a, index, arrival->cpu, &err)) {
		a->missed_sideband |= index == a->r->plan.sideband;
		arrival->has_gap |= index < a->r->plan.listed;
		arrival->has_threads |= !event->is_cpu_wide;
	} else if (err.errnum == ENODEV && event->is_cpu_wide) {
		/* A CPU is listed as online before it takes events, and after it has stopped. */
		arrival->is_ready = false;
	} else {
		notify(&a->r->options->notices, NOTICE_WARNING,
		       "CPU %d has come online, but %s is not recorded on it: %s", arrival->cpu,
		       event->spec.name, err.message);
	}
}

/* Returns false if the CPU does not take events yet. */
static bool record_cpu(struct cpu_arrivals *a, int cpu)
{
	struct recorder *r = a->r;
	struct arrival arrival = { .cpu = cpu, .is_ready = true };

	counters_close_cpu(&r->counters, cpu);
	open_if_needed(a, r->plan.sideband, &arrival);
	for (size_t index = 0; index < r->plan.events.count; index++)
		if (index != r->plan.sideband)
			open_if_needed(a, index, &arrival);
	uint64_t gap = clock_ns(CLOCK_MONOTONIC) - r->hotplug.cpus.items[cpu].checked_ns;

	if (arrival.is_ready && arrival.has_gap)
		notify(&r->options->notices, NOTICE_WARNING,
		       "CPU %d has come online, and is recorded after a gap of at most %" PRIu64
		       " ms%s",
		       cpu, gap / NS_PER_MS + 1,
		       arrival.has_threads ? ", except for threads that started in the gap" : "");
	return arrival.is_ready;
}

/* A full check also finds a CPU that has gone and returned since the last one. Returns whether the
 * CPU is online and recorded. */
static bool check_cpu(struct cpu_arrivals *a, int number, bool is_online, bool is_full,
		      uint64_t now)
{
	struct hotplug *h = &a->r->hotplug;
	struct watched_cpu *cpu = &h->cpus.items[number];

	if (is_online && cpu->is_recorded && !is_full)
		return true;
	uint64_t generation = is_online && h->has_cpu_wide_events ? cpu_generation(number) : 0;

	if (is_online != cpu->is_recorded || generation != cpu->generation) {
		h->last_change_ns = now;
		cpu->generation = generation;
		cpu->is_recorded = is_online && record_cpu(a, number);
	}
	if (cpu->is_recorded == is_online)
		cpu->checked_ns = now;
	return cpu->is_recorded;
}

static bool check_cpus(struct cpu_arrivals *a, const int_list *online, bool is_full, uint64_t now,
		       struct reel_error *err)
{
	struct hotplug *h = &a->r->hotplug;
	size_t recorded = 0;

	while (h->cpus.count <= (size_t)online->items[online->count - 1])
		if (!array_push(&h->cpus, (struct watched_cpu){ .checked_ns = h->last_check_ns }))
			return fail_no_memory(err);
	for (size_t cpu = 0; cpu < h->cpus.count; cpu++)
		recorded += check_cpu(a, cpu, int_list_has(online, cpu), is_full, now);
	if (is_full)
		h->last_full_check_ns = now;
	schedule_check(h, now, recorded < MAX(h->present_count, online->count));
	return true;
}

/* Tasks may have started, exec'd or mapped files on the CPU before it had a sideband event. */
static bool catch_up(struct cpu_arrivals *a, struct reel_error *err)
{
	struct recorder *r = a->r;
	struct sideband_tracker *tracker = &r->pipeline.tracker;
	SCOPED_BUFFER present = { 0 };
	SCOPED_BUFFER records = { 0 };

	if (!record_pipeline_read_sideband(&r->pipeline, err) ||
	    !recorder_list_tasks(r, &a->tasks, err))
		return false;
	put_running_tasks(&present, &a->tasks, &r->plan.events.items[r->plan.sideband].attr);
	put_missing_sideband(&records, &present, &tracker->table, tracker->newest_time,
			     a->clock_time);
	tracker->audit.wants_all = true; /* for the tasks that exited */
	return tracker_add_synthesized(tracker, &records, err);
}

bool hotplug_check(struct recorder *r, bool is_forced, struct reel_error *err)
{
	struct hotplug *h = &r->hotplug;
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	bool is_full = is_forced || now - h->last_full_check_ns >= LONG_INTERVAL_NS;
	struct cpu_arrivals arrivals = { .r = r };
	int_list online = { 0 };

	if (h->covers_every_cpu || (!is_full && now < h->deadline_ns))
		return true;
	forget_retired_ids(r);
	bool ok = cpus_read("online", &online, err) &&
		  check_cpus(&arrivals, &online, is_full, now, err) &&
		  (!arrivals.missed_sideband || catch_up(&arrivals, err));

	array_free(&online);
	array_free(&arrivals.tasks);
	return ok;
}

void hotplug_free(struct hotplug *hotplug)
{
	array_free(&hotplug->cpus);
	array_free(&hotplug->retired);
}
