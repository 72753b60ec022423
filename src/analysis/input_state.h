/* One open input: its events, and the sideband that it applies to its scope. */
#pragma once

#include "analysis/machine.h"
#include "format/loss.h"

/* What the inputs of a stream share. */
struct input_context {
	struct symbolizer_context symbols;
	struct event_table events;
	struct wait_causes causes;
	size_t events_announced;     /* to the formatter */
	struct analysis_stats stats; /* only those of the records */
	struct batches *batches;     /* NULL if there are no workers to wait for */
};

struct input_state {
	struct input_context *context;
	const struct input *input;
	struct reader *reader;
	const struct metadata *metadata;
	struct machine *machine;
	struct process_scope *scope;

	struct input_events events;
	bool events_are_stale;
	unsigned event_updates;
	size_t build_ids_taken;
	bool needs_maps, needs_cgroups;
	bool needs_threads;	     /* else all records share one, and the table does not grow */
	bool has_span;		     /* of wall time, to filter by */
	bool has_new_anchors;	     /* that wait for the next turn */
	struct wall_segment segment; /* that was used last */
	struct loss loss;
	uint64_t repeated_loss;	      /* the part of loss.in_rings that another file has counted */
	uint64_t progress;	      /* in bytes, as last reported */
	uint64_t reach;		      /* how far our recorder says that the file reaches; else 0 */
	struct reel_error corruption; /* the first in its sideband */
};

/* Tells the formatter of any events that it has not seen. */
bool input_context_announce_events(struct input_context *context, struct reel_error *err);

struct input_state *input_state_new(struct input_context *context, struct machine *machine,
				    const struct input *input, struct reader *reader,
				    struct reel_error *err);
/* Accepts NULL. */
void input_state_free(struct input_state *state);

/* Adds the anchors that have been read to the scope, or else sets has_new_anchors. */
bool input_state_take_anchors(struct input_state *state, struct reel_error *err);

bool input_state_catch_up(struct input_state *state, const struct record *record,
			  struct reel_error *err);

/* Call this first for each record. It takes in the events and build-ids that a pipe has added. */
static inline bool input_state_prepare(struct input_state *state, const struct record *record,
				       struct reel_error *err)
{
	return likely(!state->events_are_stale &&
		      state->metadata->events.count == state->events.by_index.count &&
		      state->metadata->build_ids.count == state->build_ids_taken) ||
	       input_state_catch_up(state, record, err);
}

static inline uint64_t input_state_wall_time(struct input_state *state, uint64_t time)
{
	if (unlikely(time < state->segment.first || time > state->segment.last))
		state->segment = wall_clock_segment(&state->scope->wall_clock, time);
	return wall_segment_convert(&state->segment, time);
}

/* Ties the entry to this thread, and to the maps of its process. */
static inline bool input_state_tie(struct input_state *state, struct entry *entry, int32_t pid,
				   int32_t tid, struct reel_error *err)
{
	struct process_table *table = &state->scope->table;

	if (!state->needs_threads)
		pid = tid = -1;
	struct task *task =
		process_table_find(table, pid, tid) ?: process_table_get(table, pid, tid, err);

	if (!task)
		return false;
	entry->scope = state->scope;
	entry->thread = task->thread;
	entry->maps = task->process->maps;
	entry->kernel = table->kernel;
	return true;
}

/* Moves the thread into the cgroup that its sample gives. */
bool input_state_note_cgroup(struct input_state *state, const struct record *sample, int32_t pid,
			     int32_t tid, struct reel_error *err);

/* Like input_state_tie, for the thread of the entry's record, which is a sample with an event. */
static inline bool input_state_tie_sample(struct input_state *state, struct entry *entry,
					  struct reel_error *err)
{
	const struct record *record = &entry->record;
	uint64_t type = record->event->attr.sample_type;
	size_t tid_at = RECORD_HEADER_SIZE + (type & PERF_SAMPLE_IDENTIFIER ? 8 : 0) +
			(type & PERF_SAMPLE_IP ? 8 : 0);
	int32_t pid = -1, tid = -1;

	if (likely(type & PERF_SAMPLE_TID && tid_at + 8 <= record->size)) {
		pid = load_u32(record->bytes + tid_at, record->swap);
		tid = load_u32(record->bytes + tid_at + 4, record->swap);
	}
	if (unlikely(state->needs_cgroups) && type & PERF_SAMPLE_CGROUP &&
	    !input_state_note_cgroup(state, record, pid, tid, err))
		return false;
	return input_state_tie(state, entry, pid, tid, err);
}

/* Applies any other record, and makes an entry of it. Corruption is noted, and is no failure. */
bool input_state_apply(struct input_state *state, const struct record *record, bool is_repeat,
		       struct entry *entry, struct reel_error *err);

/* Reports the bytes read since the last call, and fails if the analysis was cancelled. */
bool input_state_report_progress(struct input_state *state, struct reel_error *err);
/* Call this after the last record. It adds the input's loss and corruption to the stats. */
bool input_state_finish(struct input_state *state, struct reel_error *err);
