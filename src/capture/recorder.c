#include "capture/recorder_internal.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "base/system.h"
#include "capture/auxtrace/settings.h"
#include "capture/jit_environment.h"
#include "capture/source/attach.h"
#include "capture/source/stack_size.h"
#include "capture/source/synthesize.h"
#include "capture/source/thread_counts.h"
#include "events/privilege.h"
#include "events/syscall.h"
#include "stream/write/compressor.h"

static bool check_rotation(struct record_options *options, struct reel_error *err)
{
	struct rotation_options *rotation = &options->rotation;

	rotation->on_request |= options->switch_events.list.count || rotation->keep_ns;
	if (rotation->keep_ns)
		options->io.level = options->io.level ?: MIN_LEVEL;
	if (rotation->keep_ns && rotation->bytes) {
		fail(err, REEL_INVALID,
		     "--keep-last writes nothing between dumps, so it cannot switch by size");
		return advise(err, "cap its memory with --keep-last TIME,SIZE");
	}
	if (((rotation->max_files || rotation->max_bytes || rotation->resumes) &&
	     !rotation_is_on(rotation)) ||
	    (rotation->hook && !rotation_is_on(rotation) && !rotation->timestamp_name)) {
		fail(err, REEL_INVALID,
		     "there is no series of files to prune or to run a command for");
		return advise(err, "add --switch-output or --keep-last");
	}
	return true;
}

static bool check_jit(struct record_options *options, struct reel_error *err)
{
	const struct target_options *target = &options->target;

	if (!options->publishes_jit_code)
		return true;
	if (!target->command || target->pids.count || target->tids.count) {
		fail(err, REEL_INVALID,
		     "--jit sets the environment of a command, and cannot change a running "
		     "process");
		return advise(err, "restart it under 'record --jit --', or leave --jit out; "
				   "'jcmd PID Compiler.perfmap' names a running JVM's code");
	}
	/* A jitdump's times are on this clock. */
	if (!options->sampling.has_clock)
		options->sampling.clock = CLOCK_MONOTONIC;
	options->sampling.has_clock = true;
	return true;
}

static bool fork_command(struct recorder *r, struct reel_error *err)
{
	const struct record_options *options = r->options;
	SCOPED(jit_environment_free) struct jit_environment environment = { 0 };

	return (!options->publishes_jit_code ||
		jit_environment_make(&environment, &options->notices, err)) &&
	       workload_fork(&r->workload, options->target.command, environment.entries.items,
			     is_stdout_path(options->output), err);
}

static bool open_events(struct recorder *r, struct reel_error *err)
{
	bool attaches = r->target.kind == TARGET_TASKS;
	bool keeps_binaries_open = !r->options->no_store || plan_unwinds_live(&r->plan);

	/* This follows the fork, so that the command keeps its original RLIMIT_NOFILE. */
	raise_fd_limit(keeps_binaries_open
			       ? UINT64_MAX
			       : (r->plan.events.count + RING_KINDS) *
					 MAX(r->target.online.count, r->target.followed.count));
	r->counters = (struct counter_set){ .plan = &r->plan,
					    .target = &r->target,
					    .rings = &r->rings,
					    .python = r->python,
					    .notices = &r->options->notices };
	if ((attaches && !attach_limit_fds(&r->plan, &r->target, err)) ||
	    !ring_set_open(&r->rings, &r->plan, &r->target, r->options, err))
		return false;
	aux_set_area_size(&r->plan, r->options, r->rings.sizes.aux_area);
	stack_size_fit(&r->plan, r->rings.sample_ring_size, &r->options->notices);
	if (!hotplug_start(r, err) || !counters_open(&r->counters, -1, err))
		return false;
	if (attaches)
		return attach_to_threads(&r->counters, &r->rings, &r->target, err);
	return r->target.kind != TARGET_COMMAND ||
	       counters_open(&r->counters, r->workload.pid, err);
}

static bool samples_kernel(const struct event_plan *plan)
{
	array_for (event, &plan->events)
		if (event->ring != RING_SIDEBAND && !event->attr.exclude_kernel)
			return true;
	return false;
}

/* CAP_PERFMON and a low paranoid level allow sampling processes whose /proc entries are closed. */
static void warn_of_hidden_maps(const task_list *tasks, const struct notices *notices)
{
	int32_t pid = 0, first = 0;
	size_t hidden = 0;

	if (has_capability(CAP_SYS_PTRACE))
		return;
	array_for (task, tasks) {
		char path[32];

		if (task->pid == pid)
			continue;
		snprintf(path, sizeof path, "/proc/%d/maps", pid = task->pid);
		SCOPED_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
		if (fd < 0 && errno == EACCES && !hidden++)
			first = pid;
	}
	if (hidden)
		notify(notices, NOTICE_WARNING,
		       "the samples of %zu running process%s cannot be symbolized, because reading "
		       "/proc/%d/maps needs CAP_SYS_PTRACE, which root has",
		       hidden, hidden > 1 ? "es" : "", first);
}

/* Sideband is already enabled, so changes that happen while /proc is read are reported too. */
static bool synthesize_initial_state(struct recorder *r, struct reel_error *err)
{
	const struct perf_event_attr *sideband = &r->plan.events.items[r->plan.sideband].attr;
	struct store *store = r->pipeline.tracker.watch.store;
	SCOPED_BUFFER records = { 0 };
	task_list tasks = { 0 };

	store_keep_vdso(store);
	if (samples_kernel(&r->plan) && put_kernel_maps(&records, sideband))
		store_keep_kernel(store);
	else if (samples_kernel(&r->plan))
		notify(&r->options->notices, NOTICE_WARNING,
		       "kernel functions cannot be symbolized, because /proc/kallsyms hides their "
		       "addresses; record as root or with CAP_SYSLOG, and with the sysctl "
		       "kernel.kptr_restrict below 2");
	if (r->options->sampling.cgroups && !put_cgroups(&records, sideband))
		notify(&r->options->notices, NOTICE_WARNING,
		       "the cgroups that exist already cannot be named, because their hierarchy "
		       "cannot be read; mount -t cgroup2 none /sys/fs/cgroup");
	if (r->target.kind == TARGET_COMMAND)
		put_workload_comm(&records, r->workload.pid, sideband);
	bool ok = target_list_tasks(&r->target, &tasks, err);

	warn_of_hidden_maps(&tasks, &r->options->notices);
	put_running_tasks(&records, &tasks, sideband);
	put_empty_record(&records, RECORD_FINISHED_INIT);
	array_free(&tasks);
	return ok && tracker_add_synthesized(&r->pipeline.tracker, &records, err);
}

static void log_plan(const struct recorder *r)
{
	const struct notices *notices = &r->options->notices;

	for (size_t i = 0; i < r->plan.listed; i++) {
		const struct planned_event *event = &r->plan.events.items[i];

		notify(notices, NOTICE_DETAIL,
		       "event %s: type %u, config %#llx, %s %llu, sample_type %#llx",
		       event->spec.name, event->attr.type, event->attr.config,
		       event->attr.freq ? "frequency" : "period", event->attr.sample_period,
		       event->attr.sample_type);
	}
	notify(notices, NOTICE_DETAIL, "%zu file descriptors, and a ring of %s on each of %zu %s",
	       r->counters.list.count, describe_size(r->rings.sample_ring_size).text,
	       r->target.is_per_thread ? r->rings.of[RING_SIDEBAND].count : r->target.cpus.count,
	       r->target.is_per_thread ? "threads" : "CPUs");
}

/* The threads that start later inherit it, since any of them that starves can stall the rest. The
 * command has been forked already. */
static bool set_realtime_priority(unsigned priority, struct reel_error *err)
{
	struct sched_param parameters = { .sched_priority = priority };

	if (!priority || sched_setscheduler(0, SCHED_FIFO, &parameters) == 0)
		return true;
	fail_errno(err, "cannot set the real-time priority %u", priority);
	if (has_capability(CAP_SYS_NICE))
		return advise(err, "our cgroup may have no real-time budget (cpu.rt_runtime_us)");
	return advise(err, "it needs root, CAP_SYS_NICE, or 'ulimit -r %u'", priority);
}

static bool prepare(struct recorder *r, struct reel_error *err)
{
	struct record_options *options = r->options;

	python_program_choose_clock(options);
	/* The command is forked before any thread starts, and before any large mapping. */
	if (!check_rotation(options, err) || !check_jit(options, err) ||
	    !target_resolve(&r->target, &options->target, options->events.list.count,
			    &options->notices, err) ||
	    !plan_make(&r->plan, options, &r->target, err) ||
	    (options->control && !control_open(&r->control, options->control, err)) ||
	    (options->target.command && !fork_command(r, err)))
		return false;
	r->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (r->wake_fd < 0)
		return fail_errno(err, "cannot start recording");
	warn_if_no_thread_counts(&r->plan, &options->notices);
	if (!clock_log_start(&r->clock_log, options, err) ||
	    !python_program_open(&r->python, options, &r->plan, err) || !open_events(r, err))
		return false;
	log_plan(r);
	return set_realtime_priority(options->io.realtime_priority, err) &&
	       record_pipeline_open(&r->pipeline, options, &r->target, &r->rings, &r->counters,
				    &r->clock_log, r->wake_fd, err) &&
	       synthesize_initial_state(r, err);
}

struct recorder *recorder_open(struct record_options *options, struct reel_error *err)
{
	struct recorder *r = NEW(struct recorder, err);

	if (!r)
		return NULL;
	r->options = options;
	r->hooks.options = options;
	r->workload = WORKLOAD_NONE;
	r->control = CONTROL_NONE;
	r->clock_log = CLOCK_LOG_NONE;
	r->wake_fd = -1;
	if (prepare(r, err))
		return r;
	recorder_close(r);
	return NULL;
}

/* Returns whether the events are open on a task. The table also has the leader of a thread given by
 * -t, and threads that inherited nothing. */
static bool has_events(const struct recorder *r, const struct task *task)
{
	const struct target_options *requested = r->target.options;
	const struct thread *thread = task->thread;

	if (task->start_time)
		return r->plan.events.items[0].attr.inherit;
	return thread->tid != thread->pid || !requested->tids.count ||
	       int_list_has(&requested->tids, thread->tid) ||
	       int_list_has(&requested->pids, thread->pid);
}

bool recorder_list_tasks(const struct recorder *r, task_list *tasks, struct reel_error *err)
{
	if (r->target.kind == TARGET_CPUS)
		return target_list_tasks(&r->target, tasks, err);
	tasks->count = 0;
	map_for (entry, &r->pipeline.tracker.table.processes) {
		const struct process *process = entry->value.pointer;

		for (const struct task *task = process->tasks; task; task = task->next)
			if (!task->has_exited && has_events(r, task) &&
			    !array_push(tasks, (struct task_id){ .pid = process->pid,
								 .tid = task->thread->tid }))
				return fail_no_memory(err);
	}
	return true;
}

/* A thread that sleeps through the whole recording never switches, and one that is asleep when the
 * events are disabled has no wakeup recorded. So switch records are synthesized at `time`. The
 * thread's real records after that time sort later, and override them. */
void recorder_mark_offcpu_boundary(struct recorder *r, uint64_t time, bool events_enabled)
{
	struct sample_id sample_id = record_layout_sample_id(&r->pipeline.layout, 0);

	if (!r->options->sampling.off_cpu || r->target.kind == TARGET_CPUS ||
	    r->events_enabled == events_enabled)
		return;
	r->events_enabled = events_enabled;
	sample_id.time = time;
	map_for (entry, &r->pipeline.tracker.table.tasks) {
		const struct task *task = entry->value.pointer;

		sample_id.pid = task->thread->pid;
		sample_id.tid = task->thread->tid;
		if (!task->has_exited && has_events(r, task))
			put_offcpu_boundary(&r->offcpu_boundaries, &sample_id, events_enabled);
	}
}

bool recorder_start(struct recorder *r, struct reel_error *err)
{
	const struct record_options *options = r->options;

	python_tracker_wait(r->pipeline.tracker.python);
	uint64_t before = clock_ns(options->sampling.clock);

	counters_start(&r->counters, options->starts_disabled);
	/* A launched command has no wait in progress, so only attached tasks need this. */
	if (r->target.kind == TARGET_TASKS)
		recorder_mark_offcpu_boundary(r, before, !options->starts_disabled);
	r->events_enabled = !options->starts_disabled;
	r->started_ns = clock_ns(CLOCK_MONOTONIC);
	/* An earlier recording is renamed only after the command's exec has succeeded. */
	return (!r->workload.pid || workload_release(&r->workload, err)) &&
	       sink_publish(r->pipeline.sink, err);
}

void recorder_close(struct recorder *r)
{
	if (!r)
		return;
	workload_end(&r->workload, &r->options->notices);
	counters_close(&r->counters);
	hotplug_free(&r->hotplug);
	record_pipeline_close(&r->pipeline);
	python_program_close(r->python);
	clock_log_free(&r->clock_log);
	ring_set_close(&r->rings);
	control_close(&r->control);
	plan_free(&r->plan);
	target_free(&r->target);
	buffer_free(&r->offcpu_boundaries);
	close_fd(&r->wake_fd);
	free(r);
}

static void fire(struct recorder *r, trigger *which)
{
	int errnum = errno;

	if (!atomic_exchange(which, true))
		eventfd_write(r->wake_fd, 1);
	errno = errnum;
}

void recorder_request_stop(struct recorder *r)
{
	fire(r, &r->stop);
}

void recorder_request_switch(struct recorder *r)
{
	/* The snapshot is requested first, so that it lands in the file that the switch ends. */
	if (r->options->aux.takes_snapshots)
		fire(r, &r->snapshot);
	if (r->options->rotation.on_request)
		fire(r, &r->switch_file);
}

/* Without PERF_FORMAT_LOST, the kernel reports loss only before the next record that fits. */
static bool may_have_uncounted_loss(const struct recorder *r)
{
	if (r->plan.events.items[0].attr.read_format & PERF_FORMAT_LOST)
		return false;
	uint64_t record_size = plan_record_size(&r->plan);

	array_for (ring, &r->rings.of[RING_FORWARD])
		if (!ring->counted_tid && ring->last_room < record_size)
			return true;
	return false;
}

struct record_totals recorder_totals(struct recorder *r)
{
	struct record_totals totals = {
		.elapsed_ns = (r->ended_ns ?: clock_ns(CLOCK_MONOTONIC)) - r->started_ns,
		.wakeups = r->wakeups,
		.larger_ring_bytes = ring_set_larger_size(&r->rings, r->rings.sample_ring_size,
							  r->rings.of[RING_FORWARD].count),
		.may_have_uncounted_loss = may_have_uncounted_loss(r),
	};

	record_pipeline_totals(&r->pipeline, &totals);
	return totals;
}

int recorder_command_status(const struct recorder *r)
{
	/* Ctrl-C also signals the command, so after a stop its exit status is not reported. */
	return r->stop ? -1 : r->workload.status;
}
