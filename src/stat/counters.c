#include "stat/counters.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "events/open.h"
#include "events/open_errors.h"
#include "events/syscall.h"

static bool is_by_cpu(enum aggr_mode mode)
{
	return mode != AGGR_GLOBAL && mode != AGGR_THREAD;
}

static struct planned_event plan_event(const struct stat_counters *set, size_t index)
{
	const struct stat_options *options = set->options;
	const struct event_spec *spec = &options->events.list.items[index];
	struct planned_event event = {
		.spec = *spec,
		.attr = spec->attr,
		.cpus = &set->target.cpus,
		.cgroup_fd = target_cgroup(&set->target, index),
		.is_cpu_wide = spec->is_uncore || (set->target.kind == TARGET_CPUS &&
						   options->aggr_mode != AGGR_THREAD),
	};

	event.attr.size = sizeof event.attr;
	event.attr.sample_period = event.attr.freq = 0;
	event.attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	event.attr.inherit = !event.is_cpu_wide &&
			     (spec->inherit ? spec->inherit == CHOICE_YES : !options->no_inherit);
	/* Without this, the kernel leaves a disabled leader out when it checks that a group fits.
	 */
	event.attr.enable_on_exec = event.is_cpu_wide || !options->delay_ns;
	event.attr.exclude_kernel |= options->only_user;
	event.attr.exclude_user |= options->only_kernel;
	event.spec.privilege_given |= options->only_kernel;
	return event;
}

static bool name_cgroups(struct stat_counters *set)
{
	char *names = arena_strdup(&set->plan.names, set->options->target.cgroups), *rest = names;

	array_for (event, &set->plan.events) {
		const char *name = set->target.cgroup_fds.count == 1 ? names : strsep(&rest, ",");

		event->cgroup_name = event->cgroup_fd >= 0 ? name : NULL;
	}
	return names;
}

static bool check_target(const struct stat_counters *set, struct reel_error *err)
{
	const struct stat_options *options = set->options;

	if (is_by_cpu(options->aggr_mode) && set->target.kind != TARGET_CPUS) {
		fail(err, REEL_INVALID, "counts for each CPU, core, die or socket need whole CPUs");
		return advise(err, "add -a, -C or -G, in place of any -p, -t or -u");
	}
	if (options->aggr_mode == AGGR_THREAD &&
	    (options->target.cgroups || options->target.cpus.count)) {
		fail(err, REEL_INVALID, "--per-thread cannot be combined with -C or -G");
		return advise(err, "name the processes with -p, or count all of them with -a");
	}
	if (set->target.kind == TARGET_TASKS && options->target.cpus.count)
		notify(&options->notices, NOTICE_WARNING, "-p, -t and -u override -C");
	return true;
}

bool stat_counters_plan(struct stat_counters *set, const struct stat_options *options,
			struct reel_error *err)
{
	size_t count = options->events.list.count;

	*set = (struct stat_counters){
		.options = options,
		.plan = { .listed = count, .fits_kernel = true, .is_counting = true },
		.counts.plan = &set->plan,
	};
	if (!target_resolve(&set->target, &options->target, count, &options->notices, err) ||
	    !check_target(set, err))
		return false;
	for (size_t index = 0; index < count; index++)
		if (!array_push(&set->plan.events, plan_event(set, index)))
			return fail_no_memory(err);
	return !options->target.cgroups || name_cgroups(set) || fail_no_memory(err);
}

static int topology_id(int cpu, const char *name)
{
	char path[96];
	int64_t id = 0;

	snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/%s", cpu, name);
	read_number(AT_FDCWD, path, &id);
	return MAX(id, 0);
}

static struct aggregate aggregate_of(const struct stat_counters *set, struct event_location where)
{
	enum aggr_mode mode = set->options->aggr_mode;
	struct aggregate aggregate = { 0 };
	char *name = aggregate.name, path[32], comm[16] = "";
	const size_t size = sizeof aggregate.name;

	if (mode == AGGR_CPU) {
		snprintf(name, size, "%d", where.cpu);
	} else if (is_by_cpu(mode)) {
		int used =
			snprintf(name, size, "S%d", topology_id(where.cpu, "physical_package_id"));

		if (mode != AGGR_SOCKET)
			used += snprintf(name + used, size - used, "-D%d",
					 topology_id(where.cpu, "die_id"));
		if (mode == AGGR_CORE)
			snprintf(name + used, size - used, "-C%d",
				 topology_id(where.cpu, "core_id"));
	} else if (mode == AGGR_THREAD && where.tid < 0) {
		snprintf(name, size, "all");
	} else if (mode == AGGR_THREAD && set->target.kind == TARGET_COMMAND) {
		snprintf(name, size, "%.15s-%d", basename(set->options->target.command[0]),
			 where.tid);
	} else if (mode == AGGR_THREAD) {
		snprintf(path, sizeof path, "/proc/%d/comm", where.tid);
		read_line(AT_FDCWD, path, comm, sizeof comm);
		snprintf(name, size, "%s-%d", comm, where.tid);
	}
	return aggregate;
}

static bool find_aggregate(struct stat_counters *set, struct event_location where, uint32_t *index)
{
	struct stat_counts *counts = &set->counts;
	struct aggregate wanted = aggregate_of(set, where);

	for (*index = 0; *index < counts->aggregates.count; ++*index)
		if (strcmp(counts->aggregates.items[*index].name, wanted.name) == 0)
			return true;
	return array_push(&counts->aggregates, wanted) &&
	       array_extend(&counts->cells, counts->aggregates.count * set->plan.events.count);
}

static bool applies_to(const struct planned_event *event, struct event_location where)
{
	if (event->spec.tool || event->is_cpu_wide != (where.tid < 0))
		return false;
	if (event->spec.is_uncore)
		return int_list_has(&event->spec.cpus, where.cpu);
	return !event->is_cpu_wide || planned_event_runs_on(event, where.cpu);
}

static bool opens_alone(const struct planned_event *event, struct event_location where)
{
	where.leader_fd = -1;
	SCOPED_CLOSE int fd = open_as_planned(event, where);

	return fd >= 0;
}

static bool open_counter(struct stat_counters *set, struct stat_counter *counter,
			 struct event_location where, struct reel_error *err)
{
	struct planned_event *event = &set->plan.events.items[counter->event];

	event->attr.disabled = where.leader_fd < 0;
	if (open_event(&set->plan, counter->event, where, &set->options->notices, &counter->fd,
		       err))
		return counter->fd < 0 || !event->spec.filter ||
		       ioctl(counter->fd, PERF_EVENT_IOC_SET_FILTER, event->spec.filter) == 0 ||
		       fail_errno(err, "cannot set the filter '%s' on %s", event->spec.filter,
				  event->spec.name);
	if (err->errnum == EINVAL && where.leader_fd >= 0 && opens_alone(event, where)) {
		fail(err, REEL_INVALID, "%s does not fit in its group", event->spec.name);
		return advise(err,
			      "the PMU has too few counters: split the group, or add :W to it");
	}
	if (err->errnum != EINVAL && !is_unsupported_error(err->errnum))
		return false;
	notify(&set->options->notices, NOTICE_DETAIL, "%s", err->message);
	return array_push(&set->list, *counter) || fail_no_memory(err);
}

/* If the machine lacks a group's leader, the next member leads. */
static bool open_at(struct stat_counters *set, struct event_location where, struct reel_error *err)
{
	uint32_t aggregate = UINT32_MAX;

	for (uint32_t index = 0; index < set->plan.events.count; index++) {
		const struct planned_event *event = &set->plan.events.items[index];

		if (event->spec.leader == index)
			where.leader_fd = -1;
		if (!applies_to(event, where))
			continue;
		if ((aggregate == UINT32_MAX && !find_aggregate(set, where, &aggregate)) ||
		    !array_reserve(&set->list, set->list.count + 1))
			return fail_no_memory(err);
		struct stat_counter counter = { .fd = -1, .event = index, .aggregate = aggregate };
		bool ok = open_counter(set, &counter, where, err);

		if (counter.fd >= 0)
			set->list.items[set->list.count++] = counter;
		if (!ok)
			return false;
		if (where.leader_fd < 0 || event->spec.leader == index)
			where.leader_fd = counter.fd;
	}
	return true;
}

static bool list_threads(const struct stat_counters *set, pid_t command, task_list *tasks,
			 struct reel_error *err)
{
	if (set->target.kind == TARGET_COMMAND)
		return array_push(tasks, (struct task_id){ command, command }) ||
		       fail_no_memory(err);
	return (set->target.kind == TARGET_CPUS && set->options->aggr_mode != AGGR_THREAD) ||
	       target_list_tasks(&set->target, tasks, err);
}

bool stat_counters_open(struct stat_counters *set, pid_t command, struct reel_error *err)
{
	task_list tasks = { 0 };
	bool ok = list_threads(set, command, &tasks, err);
	uint32_t first;

	raise_fd_limit((tasks.count + set->target.online.count) * set->plan.events.count);
	array_for (task, &tasks)
		ok = ok && open_at(set, (struct event_location){ task->tid, -1, -1 }, err);
	array_free(&tasks);
	array_for (cpu, &set->target.online)
		ok = ok && open_at(set, (struct event_location){ -1, *cpu, -1 }, err);
	/* The tool events need a line even if there is no counter. */
	return ok && (set->counts.aggregates.count ||
		      find_aggregate(set, (struct event_location){ .tid = -1 }, &first) ||
		      fail_no_memory(err));
}

void stat_counters_start(const struct stat_counters *set)
{
	array_for (counter, &set->list)
		if (counter->fd >= 0 && (set->target.kind != TARGET_COMMAND ||
					 set->plan.events.items[counter->event].is_cpu_wide))
			ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
}

bool stat_counters_enable(const struct stat_counters *set, const char *name, bool on)
{
	bool found = !name;

	/* Backwards, so that a group's members are ready when their leader starts. */
	for (size_t i = set->list.count; i--;) {
		const struct stat_counter *counter = &set->list.items[i];

		if (name && strcmp(name, set->options->events.list.items[counter->event].name) != 0)
			continue;
		found = true;
		if (counter->fd >= 0)
			ioctl(counter->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	}
	return found;
}

static bool add_rise(struct stat_counter *counter, struct counter_value *sum)
{
	struct counter_value now;
	ssize_t size = read(counter->fd, &now, sizeof now);

	/* A pinned event that lost its counter reads as empty. */
	if (size != sizeof now)
		return size == 0;
	sum->count += now.count - counter->previous.count;
	sum->enabled += now.enabled - counter->previous.enabled;
	sum->running += now.running - counter->previous.running;
	counter->previous = now;
	return true;
}

static bool is_on_one_kind_of_core(const struct stat_counters *set,
				   const struct planned_event *event)
{
	return !event->is_cpu_wide && event->spec.cpus.count &&
	       event->spec.cpus.count < set->target.online.count;
}

static bool is_twin_on_other_cores(const struct event_spec *a, const struct event_spec *b)
{
	return a->pmu && b->pmu && strcmp(a->pmu, b->pmu) != 0 &&
	       (a->attr.type == b->attr.type || a->attr.type >= PERF_TYPE_RAW) &&
	       (uint32_t)a->attr.config == (uint32_t)b->attr.config &&
	       a->attr.exclude_kernel == b->attr.exclude_kernel &&
	       a->attr.exclude_user == b->attr.exclude_user;
}

/* On a hybrid CPU, a thread's event is also idle while the thread runs on the other kind of core.
 * Only the time in which none of its twins counted either was lost to multiplexing. */
static double scale_of(const struct stat_counters *set, const struct counter_value *sums,
		       size_t index)
{
	const struct planned_event *event = &set->plan.events.items[index];
	uint64_t running = sums[index].running;
	bool has_twin = false;

	if (set->options->no_scale)
		return 1;
	if (!is_on_one_kind_of_core(set, event))
		return (double)sums[index].enabled / running;
	array_for (other, &set->plan.events)
		if (is_twin_on_other_cores(&event->spec, &other->spec)) {
			running += sums[other - set->plan.events.items].running;
			has_twin = true;
		}
	return has_twin ? MAX((double)sums[index].enabled / running, 1) : 1;
}

/* The kernel's times for a cgroup can be stale, so that an event seems to have been multiplexed. A
 * group that needs no hardware counter never is. */
static bool always_counts_in_cgroup(const struct stat_counters *set, size_t index)
{
	const struct planned_event *event = &set->plan.events.items[index];

	if (!event->cgroup_name)
		return false;
	array_for (member, &set->plan.events)
		if (member->spec.leader == event->spec.leader &&
		    member->attr.type != PERF_TYPE_SOFTWARE &&
		    member->attr.type != PERF_TYPE_TRACEPOINT)
			return false;
	return true;
}

static void add_to_cells(struct stat_counters *set, const struct counter_value *sums,
			 size_t aggregate)
{
	for (size_t index = 0; index < set->plan.events.count; index++) {
		struct stat_cell *cell = stat_cell_at(&set->counts, aggregate, index);
		bool is_whole = always_counts_in_cgroup(set, index);

		cell->enabled += is_whole ? sums[index].running : sums[index].enabled;
		cell->running += sums[index].running;
		if (sums[index].running)
			mean_add(&cell->count,
				 sums[index].count * (is_whole ? 1 : scale_of(set, sums, index)));
	}
}

bool stat_counters_read(struct stat_counters *set, const struct tool_times *times,
			struct reel_error *err)
{
	struct stat_counts *counts = &set->counts;
	size_t width = set->plan.events.count;
	SCOPED_FREE struct counter_value *sums =
		allocate(counts->cells.count + 1, sizeof *sums, err);

	if (!sums)
		return false;
	array_for (cell, &counts->cells)
		cell->counters = 0;
	array_for (counter, &set->list) {
		struct stat_cell *cell = stat_cell_at(counts, counter->aggregate, counter->event);

		cell->counters++;
		cell->is_unsupported = counter->fd < 0;
		if (counter->fd >= 0 && !add_rise(counter, &sums[cell - counts->cells.items]))
			return fail_errno(err, "cannot read %s",
					  set->plan.events.items[counter->event].spec.name);
	}
	for (size_t index = 0; index < width; index++) {
		enum tool_event tool = set->plan.events.items[index].spec.tool;
		uint64_t elapsed = times->ns[TOOL_DURATION_TIME];

		if (tool) {
			sums[index] = (struct counter_value){ times->ns[tool], elapsed, elapsed };
			stat_cell_at(counts, 0, index)->counters = 1;
		}
	}
	for (size_t aggregate = 0; aggregate < counts->aggregates.count; aggregate++)
		add_to_cells(set, sums + aggregate * width, aggregate);
	mean_add(&counts->elapsed, times->ns[TOOL_DURATION_TIME]);
	return true;
}

void stat_counters_close(struct stat_counters *set)
{
	array_for (counter, &set->list)
		close_fd(&counter->fd);
	set->list.count = 0;
}

void stat_counters_free(struct stat_counters *set)
{
	stat_counters_close(set);
	array_free(&set->list);
	stat_counts_free(&set->counts);
	plan_free(&set->plan);
	target_free(&set->target);
}
