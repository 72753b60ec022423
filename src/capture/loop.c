/* The record loop: polls the rings, the triggers and the timers, and handles each. */
#include <poll.h>
#include <sys/eventfd.h>

#include "base/system.h"
#include "capture/recorder_internal.h"

/* Every record must be written within a second, so the loop ticks twice a second. */
#define TICK_NS (500 * NS_PER_MS)
#define MIN_TICKS_PER_WINDOW 20
/* The first byte of sideband wakes the loop. It then backs off, so that a stream of short-lived
 * processes costs few wakeups. The backoff is short while new binaries appear, because they must be
 * opened before their processes exit. */
#define SHORT_BACKOFF_NS NS_PER_MS
#define LONG_BACKOFF_NS (50 * NS_PER_MS)
/* After an attach, inherited events are enabled again at doubling intervals between these two,
 * because a clone() may be preempted for long. */
#define FIRST_REENABLE_NS (2 * NS_PER_MS)
#define LAST_REENABLE_NS NS_PER_SECOND
#define NEVER UINT64_MAX

/* In `pollfds`, the sample rings follow these entries, and the sideband rings come last. */
enum { POLLFD_WAKE, POLLFD_COMMAND, POLLFD_TARGET, POLLFD_CONTROL, POLLFD_CLOCK, POLLFD_RINGS };

struct record_loop {
	struct recorder *recorder;
	const struct record_options *options;
	ARRAY(struct pollfd) pollfds;
	size_t ring_count, first_sideband, pollfds_in_backoff;
	uint64_t now, tick_ns, next_tick, next_timed_switch, next_reenable, backoff_until;
	uint64_t safe_pause_ns, last_ring_wakeup, rings_paused_until;
	size_t toggles_done;
	/* Only one switch runs at a time, so that a storm of requests cannot stall recording. */
	bool is_switching;
	/* A control command waits for the next switch to start and then to end, or for a snapshot.
	 */
	enum { ACK_NONE, ACK_AFTER_NEXT_SWITCH, ACK_AFTER_THIS_SWITCH, ACK_AFTER_SNAPSHOT } ack;
	bool is_done;
};

static bool poll_rings(struct record_loop *loop, enum ring_kind kind)
{
	array_for (ring, &loop->recorder->rings.of[kind])
		if (!array_push(&loop->pollfds,
				(struct pollfd){ .fd = ring->fd, .events = POLLIN }))
			return false;
	return true;
}

/* The time in which even maximum-size records would leave the sample rings mostly empty. */
static uint64_t safe_pause(const struct recorder *r)
{
	uint64_t ns = r->pipeline.aux ? 0 : LONG_BACKOFF_NS;

	array_for (ring, &r->rings.of[RING_FORWARD]) {
		uint64_t samples = MAX(ring->size / 4 / RECORD_MAX_SIZE, 1) - 1;

		ns = MIN(ns, samples * NS_PER_SECOND / MAX(plan_sample_rate(&r->plan), 1));
	}
	return ns;
}

/* Does nothing unless there is a new ring. */
static bool poll_all_rings(struct record_loop *loop, struct reel_error *err)
{
	struct recorder *r = loop->recorder;

	if (loop->pollfds.count && loop->ring_count == r->rings.count)
		return true;
	loop->ring_count = r->rings.count;
	loop->pollfds.count = MIN(loop->pollfds.count, POLLFD_RINGS);
	if (!array_extend(&loop->pollfds, POLLFD_RINGS) || !poll_rings(loop, RING_FORWARD))
		return fail_no_memory(err);
	if (r->pipeline.aux &&
	    !array_push(&loop->pollfds,
			(struct pollfd){ .fd = aux_wake_fd(r->pipeline.aux), .events = POLLIN }))
		return fail_no_memory(err);
	loop->first_sideband = loop->pollfds.count;
	loop->safe_pause_ns = safe_pause(r);
	/* Every task that exits wakes the poller of its ring. */
	loop->pollfds_in_backoff =
		loop->safe_pause_ns == LONG_BACKOFF_NS ? POLLFD_RINGS : loop->first_sideband;
	return poll_rings(loop, RING_SIDEBAND) || fail_no_memory(err);
}

static bool init_loop(struct record_loop *loop, struct reel_error *err)
{
	struct recorder *r = loop->recorder;
	const struct rotation_options *rotation = &loop->options->rotation;

	if (!poll_all_rings(loop, err))
		return false;
	loop->pollfds.items[POLLFD_WAKE] = (struct pollfd){ .fd = r->wake_fd, .events = POLLIN };
	loop->pollfds.items[POLLFD_COMMAND] =
		(struct pollfd){ .fd = r->workload.exit_fd, .events = POLLIN };
	loop->pollfds.items[POLLFD_CLOCK] =
		(struct pollfd){ .fd = r->clock_log.step_fd, .events = POLLIN };
	/* Polling this fd consumes its ring's wakeup, so any event on it must cause a pass. */
	loop->pollfds.items[POLLFD_TARGET] = (struct pollfd){
		.fd = r->target.kind == TARGET_TASKS ? counters_next_alive(&r->counters) : -1,
		.events = POLLIN,
	};
	loop->is_done = r->target.kind == TARGET_TASKS && loop->pollfds.items[POLLFD_TARGET].fd < 0;

	loop->now = clock_ns(CLOCK_MONOTONIC);
	loop->tick_ns =
		MAX(MIN((rotation->keep_ns ?: NEVER) / MIN_TICKS_PER_WINDOW, TICK_NS), NS_PER_MS);
	loop->next_tick = loop->now;
	loop->next_reenable =
		r->target.kind == TARGET_TASKS ? r->started_ns + FIRST_REENABLE_NS : NEVER;
	loop->next_timed_switch = rotation->ns ? r->started_ns + rotation->ns : NEVER;
	return true;
}

static uint64_t next_toggle(const struct record_loop *loop)
{
	const time_list *toggles = &loop->options->toggles;

	if (loop->toggles_done == toggles->count)
		return NEVER;
	return loop->recorder->started_ns + toggles->items[loop->toggles_done];
}

/* ppoll ignores a negative fd. A second call undoes the first. */
static void toggle_sample_rings(struct record_loop *loop)
{
	for (size_t i = POLLFD_RINGS; i < loop->first_sideband; i++)
		loop->pollfds.items[i].fd = -2 - loop->pollfds.items[i].fd;
}

static void wait_for_work(struct record_loop *loop)
{
	bool in_backoff = loop->backoff_until, are_paused = loop->rings_paused_until;
	uint64_t until = MIN(MIN(loop->next_tick, loop->next_timed_switch), next_toggle(loop));

	until = MIN(MIN(until, loop->next_reenable), loop->recorder->hotplug.deadline_ns);
	until = in_backoff ? MIN(until, loop->backoff_until) : until;
	until = are_paused ? MIN(until, loop->rings_paused_until) : until;
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	uint64_t wait = until > now ? until - now : 0;
	struct timespec timeout = { .tv_sec = wait / NS_PER_SECOND,
				    .tv_nsec = wait % NS_PER_SECOND };

	loop->pollfds.items[POLLFD_CONTROL] =
		(struct pollfd){ .fd = loop->ack ? -1 : loop->recorder->control.fd,
				 .events = POLLIN };
	array_for (entry, &loop->pollfds) {
		/* The ring of a thread that has exited would be ready for ever. */
		if (entry->revents & POLLHUP && entry >= loop->pollfds.items + POLLFD_RINGS)
			entry->fd = -1;
		entry->revents = 0;
	}
	if (are_paused)
		toggle_sample_rings(loop);
	ppoll(loop->pollfds.items, in_backoff ? loop->pollfds_in_backoff : loop->pollfds.count,
	      &timeout, NULL);
	if (are_paused)
		toggle_sample_rings(loop);
	loop->now = clock_ns(CLOCK_MONOTONIC);
}

static size_t count_ready(const struct record_loop *loop, size_t first, size_t end)
{
	size_t count = 0;

	while (first < end)
		count += loop->pollfds.items[first++].revents != 0;
	return count;
}

static bool is_ready(const struct record_loop *loop, size_t index)
{
	return loop->pollfds.items[index].revents;
}

static void set_events_enabled(struct record_loop *loop, const char *name, bool on)
{
	const struct record_observer *observer = &loop->options->observer;
	clockid_t clock = loop->options->sampling.clock;
	uint64_t before = clock_ns(clock);

	if (!counters_set_enabled(&loop->recorder->counters, name, on)) {
		notify(&loop->options->notices, NOTICE_WARNING, "there is no event '%s' to %s",
		       name, on ? "enable" : "disable");
		return;
	}
	if (!name)
		recorder_mark_offcpu_boundary(loop->recorder, on ? before : clock_ns(clock), on);
	if (observer->switched)
		observer->switched(observer->context, name, on);
}

static void list_events(const struct record_loop *loop, const char *flag)
{
	const struct record_observer *observer = &loop->options->observer;
	const struct record_layout *layout = &loop->recorder->pipeline.layout;

	for (size_t i = 0; observer->list_event && i < layout->count; i++)
		observer->list_event(observer->context, &layout->written[i], flag);
}

static void run_command(struct record_loop *loop, const struct control_command *command)
{
	struct recorder *r = loop->recorder;
	bool can_switch = command->verb == CONTROL_SWITCH
				  ? rotation_is_on(&loop->options->rotation)
				  : sink_is_flight_recorder(r->pipeline.sink);

	bool takes_snapshot =
		command->verb == CONTROL_SNAPSHOT && loop->options->aux.takes_snapshots;

	if (takes_snapshot)
		r->snapshot = true;
	switch (command->verb) {
	case CONTROL_ENABLE:
	case CONTROL_DISABLE:
		set_events_enabled(loop, *command->argument ? command->argument : NULL,
				   command->verb == CONTROL_ENABLE);
		break;
	case CONTROL_SNAPSHOT:
	case CONTROL_SWITCH:
		if (can_switch) {
			r->switch_file = true;
			loop->ack = ACK_AFTER_NEXT_SWITCH;
			return;
		}
		if (takes_snapshot) {
			loop->ack = ACK_AFTER_SNAPSHOT;
			return;
		}
		notify(&loop->options->notices, NOTICE_WARNING, "%s",
		       command->verb == CONTROL_SWITCH
			       ? "'switch' needs --switch-output or --keep-last"
			       : "'snapshot' needs -S or --keep-last");
		break;
	case CONTROL_EVLIST:
		list_events(loop, command->argument);
		break;
	case CONTROL_STOP:
		r->stop = true;
		break;
	case CONTROL_PING:
		break;
	}
	control_acknowledge(&r->control);
}

static void handle_control(struct record_loop *loop)
{
	struct control_channel *control = &loop->recorder->control;
	struct control_command command;

	if (is_ready(loop, POLLFD_CONTROL))
		control_read(control);
	/* Acks must be sent in command order, so later commands wait for a pending one. */
	while (!loop->ack && !loop->recorder->stop &&
	       control_next(control, &command, &loop->options->notices))
		run_command(loop, &command);
}

static void collect_finished_files(struct record_loop *loop)
{
	const struct record_observer *observer = &loop->options->observer;
	struct recorder *r = loop->recorder;
	struct file_finalizer *finalizer = sink_finalizer(r->pipeline.sink);

	for (struct finished_file file; finalizer && finalizer_take_finished(finalizer, &file);) {
		if (file.path && observer->file_finished)
			observer->file_finished(observer->context, file.path);
		if (file.path && loop->options->rotation.hook)
			hooks_add(&r->hooks, file.path);
		else
			free(file.path);
		loop->is_switching &= !file.was_requested;
		if (file.was_requested && loop->ack == ACK_AFTER_THIS_SWITCH) {
			control_acknowledge(&r->control);
			loop->ack = ACK_NONE;
		}
	}
}

static void handle_timers(struct record_loop *loop)
{
	while (loop->now >= next_toggle(loop))
		set_events_enabled(loop, NULL, loop->toggles_done++ % 2 == 0);
	if (loop->now >= loop->next_timed_switch) {
		uint64_t period = loop->options->rotation.ns;

		loop->next_timed_switch +=
			((loop->now - loop->next_timed_switch) / period + 1) * period;
		loop->recorder->switch_file = true;
	}
}

/* A long backoff ends with a tick that is near, which saves a wakeup. */
static uint64_t end_of_backoff(const struct record_loop *loop, bool is_busy)
{
	uint64_t end = loop->now + (is_busy ? SHORT_BACKOFF_NS : LONG_BACKOFF_NS);
	uint64_t tick = loop->next_tick;

	return !is_busy && tick > loop->now && tick < end + LONG_BACKOFF_NS / 4 ? tick : end;
}

static bool handle_sideband(struct record_loop *loop, struct reel_error *err)
{
	struct recorder *r = loop->recorder;
	struct sideband_tracker *tracker = &r->pipeline.tracker;
	size_t before = tracker->ready.size;

	if (loop->backoff_until ? loop->now >= loop->backoff_until
				: count_ready(loop, loop->first_sideband, loop->pollfds.count)) {
		if (!record_pipeline_read_sideband(&r->pipeline, err))
			return false;
		/* A process's arguments are gone once it exits, so no exec may wait. */
		bool is_quiet = (tracker->ready.size == before || tracker->cmdlines.pool) &&
				!tracker->waiting.size;

		tracker->is_busy |=
			tracker->cmdlines.pool || python_tracker_expects_more(tracker->python);
		loop->backoff_until = is_quiet ? 0 : end_of_backoff(loop, tracker->is_busy);
		tracker->is_busy = false;
	}
	return true;
}

static bool begin_switch(struct record_loop *loop)
{
	struct recorder *r = loop->recorder;

	if (r->pipeline.tracker.saw_switch_event)
		r->switch_file = true;
	r->pipeline.tracker.saw_switch_event = false;
	if (loop->is_switching || !atomic_exchange(&r->switch_file, false))
		return false;
	if (loop->ack == ACK_AFTER_NEXT_SWITCH)
		loop->ack = ACK_AFTER_THIS_SWITCH;
	return loop->is_switching = true;
}

static void tick(struct record_loop *loop)
{
	const struct record_observer *observer = &loop->options->observer;
	struct recorder *r = loop->recorder;

	loop->next_tick = loop->now + loop->tick_ns;
	hooks_poll(&r->hooks);
	if (observer->progress) {
		struct record_totals so_far = recorder_totals(r);

		observer->progress(observer->context, &so_far);
	}
}

/* A pass drains every ring, yet each still wakes the loop at its own watermark. So when they do
 * that more often than is needed, the loop sleeps through as many wakeups as is safe. It goes on
 * doing so for as long as each pause gathers enough. */
static bool sample_rings_want_pass(struct record_loop *loop)
{
	size_t ready = count_ready(loop, POLLFD_RINGS, loop->first_sideband);
	bool is_busy =
		ready && (loop->now - loop->last_ring_wakeup) / ready < loop->safe_pause_ns * 3 / 4;

	if (loop->rings_paused_until && loop->now >= loop->rings_paused_until) {
		loop->rings_paused_until = 0;
		is_busy = ring_set_holds_watermark(&loop->recorder->rings);
	}
	if (is_busy)
		loop->rings_paused_until = loop->now + loop->safe_pause_ns;
	if (ready || is_busy)
		loop->last_ring_wakeup = loop->now;
	return ready || is_busy;
}

static bool handle_rings(struct record_loop *loop, struct reel_error *err)
{
	struct record_pipeline *pipeline = &loop->recorder->pipeline;
	bool has_stepped = is_ready(loop, POLLFD_CLOCK);
	bool is_tick = loop->now >= loop->next_tick || has_stepped;
	bool has_data = sample_rings_want_pass(loop) || is_ready(loop, POLLFD_TARGET);

	loop->recorder->wakeups += has_data;
	if ((is_tick && !clock_log_update(&loop->recorder->clock_log, has_stepped, err)) ||
	    !drain_put(pipeline->drain, &loop->recorder->offcpu_boundaries, err))
		return false;
	loop->recorder->offcpu_boundaries.size = 0;
	if ((is_tick || has_data || record_pipeline_has_full_sideband(pipeline)) &&
	    !record_pipeline_pass(pipeline, is_tick ? ROUND_IS_DUE : ROUND_CONTINUES, err))
		return false;
	if (is_tick)
		tick(loop);
	/* Read the switch trigger first, so that a snapshot requested with it cannot follow it. */
	bool switches = begin_switch(loop);

	if (atomic_exchange(&loop->recorder->snapshot, false) &&
	    !record_pipeline_snapshot(pipeline, err))
		return false;
	if (loop->ack == ACK_AFTER_SNAPSHOT) {
		control_acknowledge(&loop->recorder->control);
		loop->ack = ACK_NONE;
		/* More commands may have been read with it. */
		eventfd_write(loop->recorder->wake_fd, 1);
	}
	return !switches || record_pipeline_pass(pipeline, ROUND_ENDS_FILE, err);
}

static bool has_target_ended(struct record_loop *loop)
{
	struct recorder *r = loop->recorder;
	struct pollfd *target = &loop->pollfds.items[POLLFD_TARGET];

	if (target->revents & POLLHUP && (target->fd = counters_next_alive(&r->counters)) < 0)
		return true;
	return (is_ready(loop, POLLFD_COMMAND) || r->workload.exit_fd < 0) &&
	       workload_has_ended(&r->workload);
}

static void reenable_if_due(struct record_loop *loop)
{
	if (loop->now < loop->next_reenable)
		return;
	uint64_t age = loop->now - loop->recorder->started_ns;

	counters_enable_inherited(&loop->recorder->counters);
	loop->next_reenable = age < LAST_REENABLE_NS ? loop->now + age : NEVER;
}

static bool run_iteration(struct record_loop *loop, struct reel_error *err)
{
	struct recorder *r = loop->recorder;
	eventfd_t wakes;

	wait_for_work(loop);
	if (is_ready(loop, POLLFD_WAKE))
		eventfd_read(r->wake_fd, &wakes);
	collect_finished_files(loop);
	if (!handle_sideband(loop, err))
		return false;
	reenable_if_due(loop);
	handle_timers(loop);
	handle_control(loop);
	if (loop->options->max_size && sink_progress(r->pipeline.sink).is_at_max_size)
		r->stop = true;
	loop->is_done = r->stop || has_target_ended(loop);
	return handle_rings(loop, err) && record_pipeline_tidy(&r->pipeline, loop->now, err) &&
	       record_pipeline_check(&r->pipeline, err);
}

bool recorder_run(struct recorder *r, struct reel_error *err)
{
	struct record_loop loop = { .recorder = r, .options = r->options };
	bool ok = init_loop(&loop, err);

	/* A resume steps the clock, and the suspend took every CPU but one offline. */
	while (ok && !loop.is_done)
		ok = run_iteration(&loop, err) &&
		     hotplug_check(r, loop.is_done || is_ready(&loop, POLLFD_CLOCK), err) &&
		     poll_all_rings(&loop, err);
	counters_stop(&r->counters);
	r->ended_ns = clock_ns(CLOCK_MONOTONIC);
	ok = record_pipeline_finish(&r->pipeline, ok, err);
	collect_finished_files(&loop);
	/* Finishing the last file satisfies a switch that was still pending. */
	if (ok && loop.ack)
		control_acknowledge(&r->control);
	workload_end(&r->workload, &r->options->notices);
	hooks_finish(&r->hooks);
	array_free(&loop.pollfds);
	return ok;
}
