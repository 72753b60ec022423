#include "analysis/offcpu.h"

/* A thread that is woken while it goes to sleep has its wakeup before its switch. */
#define MAX_EARLY_WAKEUP_NS NS_PER_MS
/* Two events that tell of one wakeup are at most this far apart. */
#define SAME_WAKEUP_NS 20000
/* Unsampled time is passed on in pieces of this size, so that it has a place in time. */
#define UNSAMPLED_PIECE_NS ((int64_t)(10 * NS_PER_MS))

struct thread_times {
	/* The off-cpu sample, or failing that the switch; no thread while there is neither. */
	struct entry leaving;
	enum thread_state state;
	uint64_t since;	    /* when it came into that state, or was last sampled; 0 if unknown */
	uint64_t ran;	    /* on a CPU before that, and after its last sample */
	size_t stated_in;   /* the scope in which the wait began, or was last restated */
	uint64_t stated_at; /* when it was last restated; else 0 */

	/* Of the wait that is under way, or is about to be. */
	const char *blocked_state; /* or NULL */
	uint64_t woken_at;
	const char *waker_name;
	struct waker *waker;

	int64_t unsampled;
	struct entry first_run; /* with excludes_kernel: a record to stand for that time */
};

static struct thread_times *times_of_tid(struct offcpu *offcpu, uint32_t tid,
					 struct reel_error *err)
{
	union map_value *slot = map_insert(&offcpu->threads, tid);

	if (slot && (slot->pointer || (slot->pointer = calloc(1, sizeof(struct thread_times)))))
		return slot->pointer;
	map_remove(&offcpu->threads, tid);
	fail_no_memory(err);
	return NULL;
}

static struct thread_times *times_of(struct offcpu *offcpu, const struct entry *entry,
				     struct reel_error *err)
{
	struct thread_times *times = times_of_tid(offcpu, entry->thread->tid, err);

	if (!times || !offcpu->kinds.excludes_kernel || times->first_run.thread == entry->thread)
		return times;
	entry_drop(&times->first_run);
	return entry_keep(&times->first_run, entry, err) ? times : NULL;
}

static void forget_wakeup(struct thread_times *times)
{
	waker_put(MOVE(times->waker));
	times->waker_name = NULL;
	times->woken_at = 0;
}

static void free_times(struct thread_times *times)
{
	forget_wakeup(times);
	entry_drop(&times->leaving);
	entry_drop(&times->first_run);
	free(times);
}

DEFINE_SCOPED(times_cleanup, struct thread_times, free_times)

static uint64_t time_since(const struct thread_times *times, uint64_t now)
{
	return times->since && now > times->since ? now - times->since : 0;
}

/* The idle task, and an exiting thread that has lost its tid, never wait. */
static bool can_wait(const struct thread *thread)
{
	return thread->tid > 0;
}

/* Passes on the entry as a sample that stands for the time from `start` to `end`. */
static bool send_span(struct offcpu *offcpu, struct entry span, uint64_t start, uint64_t end,
		      struct reel_error *err)
{
	span.weight = time_filter_overlap(&offcpu->times, start, end);
	span.time = end;
	span.event = offcpu->event;
	span.is_sample = true;
	offcpu->stats->meets_span |= span.weight != 0;
	offcpu->stats->unsampled_ns += span.state == THREAD_IN_KERNEL ? span.weight : 0;
	return !span.weight || pass_on(&offcpu->next, &span, err);
}

static bool send_part(struct offcpu *offcpu, struct entry part, struct wait_cause cause,
		      uint64_t start, uint64_t end, struct reel_error *err)
{
	return ((part.cause = wait_cause_get(offcpu->causes, cause)) || fail_no_memory(err)) &&
	       send_span(offcpu, part, start, end, err);
}

static bool send_wait(struct offcpu *offcpu, const struct thread_times *times, uint64_t now,
		      struct reel_error *err)
{
	struct entry part = times->leaving;
	bool has_stack = part.record.type == RECORD_SAMPLE;
	struct wait_cause cause = { STATE_PREEMPTED };
	uint64_t length = time_since(times, now), woken = now;

	++*(has_stack ? &offcpu->stats->waits_with_stack : &offcpu->stats->waits_without_stack);
	if (length < offcpu->min_wait || (offcpu->max_wait && length > offcpu->max_wait))
		return true;
	part.state = times->state;
	if (part.state == THREAD_PREEMPTED)
		return send_part(offcpu, part, cause, times->since, now, err);
	cause.state = times->blocked_state
			      ?: has_stack && offcpu->kinds.marks_disk_waits ? STATE_SLEEP
									     : STATE_BLOCKED;
	cause.reason =
		offcpu->wants_reasons ? find_wait_reason(&offcpu->kernel_clues, &part) : NULL;
	if (times->woken_at && times->woken_at + MAX_EARLY_WAKEUP_NS >= times->since) {
		woken = MIN(MAX(times->woken_at, times->since), now);
		cause.waker = times->waker_name;
		part.waker = times->waker;
	}
	if (!send_part(offcpu, part, cause, times->since, woken, err))
		return false;
	part.state = THREAD_RUNNABLE;
	part.waker = NULL;
	cause.state = STATE_RUNNABLE;
	return woken == now || send_part(offcpu, part, cause, woken, now, err);
}

static bool end_wait(struct offcpu *offcpu, struct thread_times *times, uint64_t now,
		     struct reel_error *err)
{
	bool ok = times->state == THREAD_RUNNING || !times->leaving.thread ||
		  send_wait(offcpu, times, now, err);

	entry_drop(&times->leaving);
	forget_wakeup(times);
	times->blocked_state = NULL;
	times->state = THREAD_RUNNING;
	times->since = now;
	return ok;
}

static bool send_unsampled(struct offcpu *offcpu, struct thread_times *times, uint64_t now,
			   struct reel_error *err)
{
	struct entry span = times->first_run;
	int64_t ns = times->unsampled;

	span.state = THREAD_IN_KERNEL;
	times->unsampled = 0;
	return ns <= 0 || !span.thread ||
	       send_span(offcpu, span, now - MIN((uint64_t)ns, now), now, err);
}

static bool end_thread(struct offcpu *offcpu, struct thread_times *times, uint64_t now,
		       struct reel_error *err)
{
	times->unsampled +=
		times->ran + (times->state == THREAD_RUNNING ? time_since(times, now) : 0);
	return end_wait(offcpu, times, now, err) &&
	       (!offcpu->kinds.excludes_kernel || send_unsampled(offcpu, times, now, err));
}

/* Each of our files starts by restating the waits that are under way. */
static bool take_if_restated(struct thread_times *times, const struct entry *entry)
{
	bool is_restated =
		times->state != THREAD_RUNNING &&
		(times->stated_at == entry->time || times->stated_in != entry->scope->index);

	times->stated_in = entry->scope->index;
	times->stated_at = is_restated ? entry->time : 0;
	return is_restated;
}

static const char *state_in_switch(const struct entry *entry, const struct sched_format *format)
{
	struct sample fields;

	if (!sample_decode(&entry->record, &fields))
		return NULL;
	return sched_number(&format->state, fields.raw, fields.raw_size) & TASK_UNINTERRUPTIBLE
		       ? STATE_DISK
		       : STATE_SLEEP;
}

bool offcpu_take_stack(struct offcpu *offcpu, const struct entry *entry,
		       const struct sched_format *format, struct reel_error *err)
{
	if (!can_wait(entry->thread))
		return true;
	struct thread_times *times = times_of(offcpu, entry, err);

	if (!times)
		return false;
	if (take_if_restated(times, entry))
		return true;
	if (times->state != THREAD_RUNNING && times->since != entry->time) {
		/* Its switch-in was lost, and so is the length of that wait. */
		forget_wakeup(times);
		times->blocked_state = NULL;
		times->state = THREAD_RUNNING;
		times->since = times->ran = 0;
	}
	if (format)
		times->blocked_state = state_in_switch(entry, format);
	entry_drop(&times->leaving);
	return entry_keep(&times->leaving, entry, err);
}

bool offcpu_take_disk_mark(struct offcpu *offcpu, const struct entry *entry, struct reel_error *err)
{
	struct thread_times *times = can_wait(entry->thread) ? times_of(offcpu, entry, err) : NULL;

	if (times)
		times->blocked_state = STATE_DISK;
	return times || !can_wait(entry->thread);
}

/* One wakeup may be told by several events. The first gives its time and its waker. */
bool offcpu_take_wakeup(struct offcpu *offcpu, const struct entry *entry,
			const struct sched_format *format, bool joins_stack, struct reel_error *err)
{
	struct sample fields;
	int32_t tid = sample_decode(&entry->record, &fields)
			      ? sched_number(&format->pid, fields.raw, fields.raw_size)
			      : 0;

	if (tid <= 0)
		return true;
	struct thread_times *times = times_of_tid(offcpu, tid, err);
	bool is_in_interrupt = sched_is_in_interrupt(format, fields.raw, fields.raw_size);

	if (!times)
		return false;
	if (times->woken_at < times->since ||
	    (times->state == THREAD_RUNNING && entry->time > times->woken_at + SAME_WAKEUP_NS))
		forget_wakeup(times);
	if (!times->woken_at) {
		times->woken_at = entry->time;
		if (offcpu->wants_wakers &&
		    !(times->waker_name = name_waker(offcpu->causes, &offcpu->kernel_clues, entry,
						     &fields, is_in_interrupt)))
			return fail_no_memory(err);
	}
	/* An interrupt's stack would end in whatever it happened to interrupt. */
	return !joins_stack || is_in_interrupt || times->waker ||
	       (times->waker = waker_new(entry, err));
}

bool offcpu_take_exec(struct offcpu *offcpu, const struct entry *entry, struct reel_error *err)
{
	if (!offcpu->kinds.excludes_kernel || !can_wait(entry->thread))
		return true;
	struct thread_times *times = times_of(offcpu, entry, err);

	if (times && !times->since)
		times->since = entry->time;
	return times;
}

static bool begin_wait(struct thread_times *times, const struct entry *entry,
		       struct reel_error *err)
{
	bool is_preempted = entry->record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;

	if (take_if_restated(times, entry))
		return true;
	if (times->state == THREAD_RUNNING)
		times->ran += time_since(times, entry->time);
	else if (times->since != entry->time)
		entry_drop(&times->leaving);
	times->state = is_preempted ? THREAD_PREEMPTED : THREAD_BLOCKED;
	times->since = entry->time;
	return times->leaving.thread || entry_keep(&times->leaving, entry, err);
}

bool offcpu_take_switch(struct offcpu *offcpu, const struct entry *entry, uint64_t watched_since,
			struct reel_error *err)
{
	offcpu->stats->switches++;
	if (!can_wait(entry->thread))
		return true;
	struct thread_times *times = times_of(offcpu, entry, err);

	if (!times)
		return false;
	if (entry->record.misc & PERF_RECORD_MISC_SWITCH_OUT)
		return begin_wait(times, entry, err);
	if (!times->since && watched_since && !times->leaving.thread) {
		times->state = THREAD_BLOCKED;
		times->since = watched_since;
		if (!entry_keep(&times->leaving, entry, err))
			return false;
	}
	return end_wait(offcpu, times, entry->time, err);
}

bool offcpu_take_exit(struct offcpu *offcpu, const struct entry *entry, struct reel_error *err)
{
	uint32_t tid = entry->thread->tid;
	SCOPED(times_cleanup) struct thread_times *times = map_pointer(&offcpu->threads, tid);

	map_remove(&offcpu->threads, tid);
	return !times || end_thread(offcpu, times, entry->time, err);
}

bool offcpu_take_runtime(struct offcpu *offcpu, const struct entry *sample, uint64_t *ns,
			 struct reel_error *err)
{
	struct thread_times *times = times_of(offcpu, sample, err);

	if (!times)
		return false;
	*ns = times->ran;
	times->ran = 0;
	if (times->state == THREAD_RUNNING) {
		*ns += time_since(times, sample->time);
		times->since = sample->time;
	}
	return true;
}

bool offcpu_add_unsampled(struct offcpu *offcpu, const struct entry *sample, int64_t ns,
			  struct reel_error *err)
{
	struct thread_times *times = times_of(offcpu, sample, err);

	return times && ((times->unsampled += ns) < UNSAMPLED_PIECE_NS ||
			 send_unsampled(offcpu, times, sample->time, err));
}

bool offcpu_end_all(struct offcpu *offcpu, uint64_t time, struct reel_error *err)
{
	bool ok = true;

	map_for (slot, &offcpu->threads)
		ok = ok && end_thread(offcpu, slot->value.pointer, time, err);
	offcpu_free(offcpu);
	return ok;
}

void offcpu_free(struct offcpu *offcpu)
{
	map_for (slot, &offcpu->threads)
		free_times(slot->value.pointer);
	map_free(&offcpu->threads);
	map_free(&offcpu->kernel_clues);
}
