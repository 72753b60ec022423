#include "analysis/offcpu.h"

struct thread_times {
	/* The off-cpu sample, or failing that the switch; no thread while there is neither. */
	struct entry leaving;
	enum thread_state state;
	uint64_t since;	    /* when it came into that state, or was last sampled; 0 if unknown */
	uint64_t ran;	    /* on a CPU before that, and after its last sample */
	size_t stated_in;   /* the scope in which the wait began, or was last restated */
	uint64_t stated_at; /* when it was last restated; else 0 */
};

static uint64_t key_of(const struct entry *entry)
{
	return thread_key(entry->thread->pid, entry->thread->tid);
}

static struct thread_times *times_of(struct offcpu *offcpu, const struct entry *entry,
				     struct reel_error *err)
{
	union map_value *slot = map_insert(&offcpu->threads, key_of(entry));

	if (slot && (slot->pointer || (slot->pointer = calloc(1, sizeof(struct thread_times)))))
		return slot->pointer;
	map_remove(&offcpu->threads, key_of(entry));
	fail_no_memory(err);
	return NULL;
}

static uint64_t time_since(const struct thread_times *times, uint64_t now)
{
	return times->since && now > times->since ? now - times->since : 0;
}

/* The idle task, and an exiting thread that has lost its tid, never wait. */
static bool can_wait(const struct thread *thread)
{
	return thread->tid > 0;
}

static bool end_wait(struct offcpu *offcpu, struct thread_times *times, uint64_t now,
		     struct reel_error *err)
{
	struct entry *wait = &times->leaving;
	bool ok = true;

	if (times->state != THREAD_RUNNING && wait->thread) {
		wait->weight = time_filter_overlap(&offcpu->times, times->since, now);
		wait->time = now;
		wait->event = offcpu->event;
		wait->state = times->state;
		wait->is_sample = true;
		++*(wait->record.type == RECORD_SAMPLE ? &offcpu->stats->waits_with_stack
						       : &offcpu->stats->waits_without_stack);
		offcpu->stats->meets_span |= wait->weight != 0;
		ok = !wait->weight || pass_on(&offcpu->next, wait, err);
	}
	entry_drop(wait);
	times->state = THREAD_RUNNING;
	times->since = now;
	return ok;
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

bool offcpu_take_stack(struct offcpu *offcpu, const struct entry *entry, struct reel_error *err)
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
		*times = (struct thread_times){ .leaving = times->leaving };
	}
	entry_drop(&times->leaving);
	return entry_keep(&times->leaving, entry, err);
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
	SCOPED_FREE struct thread_times *times = map_pointer(&offcpu->threads, key_of(entry));

	map_remove(&offcpu->threads, key_of(entry));
	return !times || end_wait(offcpu, times, entry->time, err);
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

bool offcpu_end_all(struct offcpu *offcpu, uint64_t time, struct reel_error *err)
{
	bool ok = true;

	map_for (slot, &offcpu->threads)
		ok = ok && end_wait(offcpu, slot->value.pointer, time, err);
	offcpu_free(offcpu);
	return ok;
}

void offcpu_free(struct offcpu *offcpu)
{
	map_for (slot, &offcpu->threads) {
		struct thread_times *times = slot->value.pointer;

		entry_drop(&times->leaving);
		free(times);
	}
	map_free(&offcpu->threads);
}
