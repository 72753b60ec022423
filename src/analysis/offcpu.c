#include "analysis/offcpu.h"

struct thread_times {
	/* The off-cpu sample, or failing that the switch; no thread while there is neither. */
	struct entry leaving;
	enum thread_state state;
	uint64_t since; /* when it came into that state, or was last sampled; 0 if unknown */
	uint64_t ran;	/* before that, and after its last sample */
};

static uint64_t key_of(const struct entry *entry)
{
	return thread_key(entry->thread->pid, entry->thread->tid);
}

static struct thread_times *times_of(struct waits *waits, const struct entry *entry,
				     struct reel_error *err)
{
	union map_value *slot = map_insert(&waits->threads, key_of(entry));

	if (slot && (slot->pointer || (slot->pointer = calloc(1, sizeof(struct thread_times)))))
		return slot->pointer;
	map_remove(&waits->threads, key_of(entry));
	fail_no_memory(err);
	return NULL;
}

static uint64_t time_since(const struct thread_times *times, uint64_t now)
{
	return times->since && now > times->since ? now - times->since : 0;
}

/* The idle task, and a thread that has lost its id in dying, wait for nothing. */
static bool can_wait(const struct thread *thread)
{
	return thread->tid > 0;
}

static bool end_wait(struct waits *waits, struct thread_times *times, uint64_t now,
		     struct reel_error *err)
{
	struct entry *wait = &times->leaving;
	bool ok = true;

	if (times->state != THREAD_RUNNING && wait->thread) {
		wait->weight = time_ranges_overlap(waits->ranges, times->since, now);
		wait->time = now;
		wait->event = waits->event;
		wait->state = times->state;
		wait->is_sample = true;
		++*(wait->record.type == RECORD_SAMPLE ? &waits->with_stack
						       : &waits->without_stack);
		ok = !wait->weight || pass_on(&waits->outlet, wait, err);
	}
	entry_drop(wait);
	times->state = THREAD_RUNNING;
	times->since = now;
	return ok;
}

bool waits_take_stack(struct waits *waits, const struct entry *entry, struct reel_error *err)
{
	if (!can_wait(entry->thread))
		return true;
	struct thread_times *times = times_of(waits, entry, err);

	if (!times)
		return false;
	/* If it was still waiting, its switch-in was lost, and so is the length of that wait. */
	if (times->state != THREAD_RUNNING && times->since != entry->time)
		*times = (struct thread_times){ times->leaving };
	entry_drop(&times->leaving);
	return entry_keep(&times->leaving, entry, err);
}

static bool begin_wait(struct thread_times *times, const struct entry *entry,
		       struct reel_error *err)
{
	bool is_preempted = entry->record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;

	if (times->state == THREAD_RUNNING)
		times->ran += time_since(times, entry->time);
	else if (times->since != entry->time)
		entry_drop(&times->leaving);
	times->state = is_preempted ? THREAD_PREEMPTED : THREAD_BLOCKED;
	times->since = entry->time;
	return times->leaving.thread || entry_keep(&times->leaving, entry, err);
}

bool waits_take_switch(struct waits *waits, const struct entry *entry, uint64_t watched_since,
		       struct reel_error *err)
{
	waits->switches++;
	if (!can_wait(entry->thread))
		return true;
	struct thread_times *times = times_of(waits, entry, err);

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
	return end_wait(waits, times, entry->time, err);
}

bool waits_take_exit(struct waits *waits, const struct entry *entry, struct reel_error *err)
{
	SCOPED_FREE struct thread_times *times = map_pointer(&waits->threads, key_of(entry));

	map_remove(&waits->threads, key_of(entry));
	return !times || end_wait(waits, times, entry->time, err);
}

bool waits_take_time_run(struct waits *waits, const struct entry *sample, uint64_t *ns,
			 struct reel_error *err)
{
	struct thread_times *times = times_of(waits, sample, err);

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

bool waits_end_all(struct waits *waits, uint64_t time, struct reel_error *err)
{
	bool ok = true;

	map_for (slot, &waits->threads)
		ok = ok && end_wait(waits, slot->value.pointer, time, err);
	waits_free(waits);
	return ok;
}

void waits_free(struct waits *waits)
{
	map_for (slot, &waits->threads) {
		struct thread_times *times = slot->value.pointer;

		entry_drop(&times->leaving);
		free(times);
	}
	map_free(&waits->threads);
}
