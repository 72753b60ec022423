/* The record loop: waits on the rings, the triggers and the clock, and acts on each. */
#include <poll.h>
#include <sys/eventfd.h>

#include "base/system.h"
#include "capture/recorder_parts.h"

/* Half of the second within which all that the kernel produced must be written. */
#define TICK_NS (500 * NS_PER_MS)
#define CUTS_PER_SPAN 20
/* Sideband wakes us at its first byte. After that we rest, so that a stream of short processes
 * costs few wakeups; only briefly while new binaries are appearing, which must be caught alive. */
#define SHORT_REST_NS NS_PER_MS
#define LONG_REST_NS (50 * NS_PER_MS)
#define NEVER UINT64_MAX

/* The sample rings follow these, and the sideband rings come last. */
enum { WATCH_WAKE, WATCH_COMMAND, WATCH_TARGET, WATCH_CONTROL, WATCH_RINGS };

struct loop {
	struct recorder *recorder;
	const struct record_options *options;
	ARRAY(struct pollfd) watched;
	size_t first_sideband, watched_at_rest;
	uint64_t now, tick_ns, next_tick, next_timed_switch, sideband_rests_until;
	size_t toggles_done;
	bool is_switching; /* one at a time, so that a storm of requests cannot stall recording */
	/* A control command waits for the next switch to start, and then for that switch to end. */
	enum { OWES_NO_ACK, OWES_ACK_FOR_NEXT, OWES_ACK_FOR_THIS } ack;
	bool is_done;
};

static bool watch_rings(struct loop *loop, enum ring_kind kind)
{
	array_for (ring, &loop->recorder->rings.of[kind])
		if (!array_push(&loop->watched, (struct pollfd){ ring->fd, POLLIN }))
			return false;
	return true;
}

/* Each task that exits wakes whoever polls its ring. So rings go unwatched during a rest if even
 * the largest records would leave them mostly empty. */
static bool rings_fill_slowly(const struct recorder *r)
{
	uint64_t samples = plan_sample_rate(&r->plan) / (NS_PER_SECOND / LONG_REST_NS) + 1;

	array_for (ring, &r->rings.of[RING_FORWARD])
		if (samples > ring->size / 4 / RECORD_MAX_SIZE)
			return false;
	return !r->flow.aux;
}

static bool set_up(struct loop *loop, struct reel_error *err)
{
	struct recorder *r = loop->recorder;
	const struct rotation_options *rotation = &loop->options->rotation;

	if (!array_extend(&loop->watched, WATCH_RINGS) || !watch_rings(loop, RING_FORWARD))
		return fail_no_memory(err);
	if (r->flow.aux &&
	    !array_push(&loop->watched, (struct pollfd){ aux_wake_fd(r->flow.aux), POLLIN }))
		return fail_no_memory(err);
	loop->first_sideband = loop->watched.count;
	loop->watched_at_rest = rings_fill_slowly(r) ? WATCH_RINGS : loop->first_sideband;
	if (!watch_rings(loop, RING_SIDEBAND))
		return fail_no_memory(err);
	loop->watched.items[WATCH_WAKE] = (struct pollfd){ r->wake_fd, POLLIN };
	loop->watched.items[WATCH_COMMAND] = (struct pollfd){ r->workload.exit_fd, POLLIN };
	/* Polling it takes its ring's wakeup, so any readiness here must lead to a pass. */
	loop->watched.items[WATCH_TARGET] = (struct pollfd){
		r->target.kind == TARGET_TASKS ? counters_next_alive(&r->counters) : -1, POLLIN
	};
	loop->is_done = r->target.kind == TARGET_TASKS && loop->watched.items[WATCH_TARGET].fd < 0;

	loop->now = clock_ns(CLOCK_MONOTONIC);
	loop->tick_ns = MAX(MIN((rotation->keep_ns ?: NEVER) / CUTS_PER_SPAN, TICK_NS), NS_PER_MS);
	loop->next_tick = loop->now;
	loop->next_timed_switch = rotation->ns ? r->started_ns + rotation->ns : NEVER;
	return true;
}

static uint64_t next_toggle(const struct loop *loop)
{
	const time_list *toggles = &loop->options->toggles;

	if (loop->toggles_done == toggles->count)
		return NEVER;
	return loop->recorder->started_ns + toggles->items[loop->toggles_done];
}

static void wait_for_work(struct loop *loop)
{
	bool rests = loop->sideband_rests_until != 0;
	uint64_t until = MIN(MIN(loop->next_tick, loop->next_timed_switch), next_toggle(loop));

	until = rests ? MIN(until, loop->sideband_rests_until) : until;
	uint64_t now = clock_ns(CLOCK_MONOTONIC), wait = until > now ? until - now : 0;
	struct timespec timeout = { wait / NS_PER_SECOND, wait % NS_PER_SECOND };

	loop->watched.items[WATCH_CONTROL] =
		(struct pollfd){ loop->ack ? -1 : loop->recorder->control.fd, POLLIN };
	array_for (entry, &loop->watched)
		entry->revents = 0;
	ppoll(loop->watched.items, rests ? loop->watched_at_rest : loop->watched.count, &timeout,
	      NULL);
	loop->now = clock_ns(CLOCK_MONOTONIC);
}

static bool any_ready(const struct loop *loop, size_t first, size_t end)
{
	while (first < end && !loop->watched.items[first].revents)
		first++;
	return first < end;
}

static bool is_ready(const struct loop *loop, size_t index)
{
	return loop->watched.items[index].revents;
}

static void switch_events(struct loop *loop, const char *name, bool on)
{
	const struct record_observer *observer = &loop->options->observer;
	clockid_t clock = loop->options->sampling.clock;
	uint64_t before = clock_ns(clock);

	if (!counters_switch(&loop->recorder->counters, name, on)) {
		notify(&loop->options->notices, NOTICE_WARNING, "there is no event '%s' to %s",
		       name, on ? "enable" : "disable");
		return;
	}
	if (!name)
		recorder_mark_waits(loop->recorder, on ? before : clock_ns(clock), on);
	if (observer->switched)
		observer->switched(observer->context, name, on);
}

static void list_events(const struct loop *loop, const char *flag)
{
	const struct record_observer *observer = &loop->options->observer;
	const struct layout *layout = &loop->recorder->flow.layout;

	for (size_t i = 0; observer->list_event && i < layout->count; i++)
		observer->list_event(observer->context, &layout->written[i], flag);
}

static void obey(struct loop *loop, const struct control_command *command)
{
	struct recorder *r = loop->recorder;
	bool can_switch = command->verb == CONTROL_SWITCH ? rotation_is_on(&loop->options->rotation)
							  : sink_holds(r->flow.sink);

	bool takes_snapshot =
		command->verb == CONTROL_SNAPSHOT && loop->options->aux.takes_snapshots;

	if (takes_snapshot)
		r->snapshot = true;
	switch (command->verb) {
	case CONTROL_ENABLE:
	case CONTROL_DISABLE:
		switch_events(loop, *command->argument ? command->argument : NULL,
			      command->verb == CONTROL_ENABLE);
		break;
	case CONTROL_SNAPSHOT:
	case CONTROL_SWITCH:
		if (can_switch) {
			r->switch_file = true;
			loop->ack = OWES_ACK_FOR_NEXT;
			return;
		}
		if (takes_snapshot)
			break;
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

static void serve_control(struct loop *loop)
{
	struct control *control = &loop->recorder->control;
	struct control_command command;

	if (is_ready(loop, WATCH_CONTROL))
		control_read(control);
	/* Acks must come in the order of their commands, so later ones wait behind a switch. */
	while (!loop->ack && !loop->recorder->stop &&
	       control_next(control, &command, &loop->options->notices))
		obey(loop, &command);
}

static void collect_finished_files(struct loop *loop)
{
	const struct record_observer *observer = &loop->options->observer;
	struct recorder *r = loop->recorder;
	struct archive *archive = sink_archive(r->flow.sink);

	for (struct finished_file file; archive && archive_take_finished(archive, &file);) {
		if (file.path && observer->file_finished)
			observer->file_finished(observer->context, file.path);
		if (file.path && loop->options->rotation.hook)
			hooks_add(&r->hooks, file.path);
		else
			free(file.path);
		loop->is_switching &= !file.was_requested;
		if (file.was_requested && loop->ack == OWES_ACK_FOR_THIS) {
			control_acknowledge(&r->control);
			loop->ack = OWES_NO_ACK;
		}
	}
}

static void serve_clock(struct loop *loop)
{
	while (loop->now >= next_toggle(loop))
		switch_events(loop, NULL, loop->toggles_done++ % 2 == 0);
	if (loop->now >= loop->next_timed_switch) {
		uint64_t period = loop->options->rotation.ns;

		loop->next_timed_switch +=
			((loop->now - loop->next_timed_switch) / period + 1) * period;
		loop->recorder->switch_file = true;
	}
}

static bool serve_sideband(struct loop *loop, struct reel_error *err)
{
	struct recorder *r = loop->recorder;
	struct tracker *tracker = &r->flow.tracker;
	size_t before = tracker->ready.size;

	if (loop->sideband_rests_until
		    ? loop->now >= loop->sideband_rests_until
		    : any_ready(loop, loop->first_sideband, loop->watched.count)) {
		if (!flow_read_sideband(&r->flow, err))
			return false;
		bool is_quiet = tracker->ready.size == before && !tracker->waiting.size;

		loop->sideband_rests_until =
			is_quiet ? 0
				 : loop->now + (tracker->is_busy ? SHORT_REST_NS : LONG_REST_NS);
		tracker->is_busy = false;
	}
	return true;
}

static bool take_switch(struct loop *loop)
{
	struct recorder *r = loop->recorder;

	if (r->flow.tracker.saw_switch_event)
		r->switch_file = true;
	r->flow.tracker.saw_switch_event = false;
	if (loop->is_switching || !atomic_exchange(&r->switch_file, false))
		return false;
	if (loop->ack)
		loop->ack = OWES_ACK_FOR_THIS;
	return loop->is_switching = true;
}

static void tick(struct loop *loop)
{
	const struct record_observer *observer = &loop->options->observer;
	struct recorder *r = loop->recorder;

	loop->next_tick = loop->now + loop->tick_ns;
	flow_tidy(&r->flow);
	hooks_tend(&r->hooks);
	if (observer->progress) {
		struct record_totals so_far = recorder_totals(r);

		observer->progress(observer->context, &so_far);
	}
}

static bool serve_rings(struct loop *loop, struct reel_error *err)
{
	struct flow *flow = &loop->recorder->flow;
	bool is_tick = loop->now >= loop->next_tick;
	bool has_data =
		is_ready(loop, WATCH_TARGET) || any_ready(loop, WATCH_RINGS, loop->first_sideband);

	loop->recorder->wakeups += has_data;
	if (!drain_put(flow->drain, &loop->recorder->wait_edges, err))
		return false;
	loop->recorder->wait_edges.size = 0;
	if ((is_tick || has_data) && !flow_pass(flow, is_tick ? ROUND_IS_DUE : ROUND_GOES_ON, err))
		return false;
	if (is_tick)
		tick(loop);
	/* Taken first, so that a snapshot asked for with this switch cannot come after it. */
	bool switches = take_switch(loop);

	if (atomic_exchange(&loop->recorder->snapshot, false) && !flow_snapshot(flow, err))
		return false;
	return !switches || flow_pass(flow, ROUND_ENDS_FILE, err);
}

static bool has_target_ended(struct loop *loop)
{
	struct recorder *r = loop->recorder;
	struct pollfd *target = &loop->watched.items[WATCH_TARGET];

	if (target->revents & POLLHUP && (target->fd = counters_next_alive(&r->counters)) < 0)
		return true;
	return (is_ready(loop, WATCH_COMMAND) || r->workload.exit_fd < 0) &&
	       workload_has_ended(&r->workload);
}

static bool turn(struct loop *loop, struct reel_error *err)
{
	struct recorder *r = loop->recorder;
	eventfd_t wakes;

	wait_for_work(loop);
	if (is_ready(loop, WATCH_WAKE))
		eventfd_read(r->wake_fd, &wakes);
	collect_finished_files(loop);
	if (!serve_sideband(loop, err))
		return false;
	serve_clock(loop);
	serve_control(loop);
	loop->is_done = r->stop || has_target_ended(loop);
	return serve_rings(loop, err) && flow_check(&r->flow, err);
}

bool recorder_run(struct recorder *r, struct reel_error *err)
{
	struct loop loop = { .recorder = r, .options = r->options };
	bool ok = set_up(&loop, err);

	while (ok && !loop.is_done)
		ok = turn(&loop, err);
	counters_stop(&r->counters);
	r->ended_ns = clock_ns(CLOCK_MONOTONIC);
	ok = flow_finish(&r->flow, ok, err);
	collect_finished_files(&loop);
	/* The last file serves a switch that was still waiting. */
	if (ok && loop.ack)
		control_acknowledge(&r->control);
	workload_end(&r->workload, &r->options->notices);
	hooks_finish(&r->hooks);
	array_free(&loop.watched);
	return ok;
}
