#include "capture/sink/rotation_state.h"

#include "capture/stage/corrections.h"
#include "process/replay.h"

void rotation_state_init(struct rotation_state *state, const struct record_layout *layout)
{
	*state = (struct rotation_state){ .layout = layout };
	process_table_init(&state->table, NULL);
}

static bool apply_record(struct rotation_state *state, struct record record, struct reel_error *err)
{
	struct correction correction;
	struct task_record exit;

	if (correction_decode(&record, &correction)) {
		if (correction.kind == CORRECTION_EXIT)
			offcpu_tracker_remove(&state->offcpu, correction.mmap.tid);
		if (correction.kind == CORRECTION_RMDIR)
			cgroup_table_remove(&state->cgroups, correction.cgroup);
		return correction_apply(&state->table, &correction, err);
	}
	if (record.type == RECORD_CGROUP)
		return cgroup_table_apply(&state->cgroups, &record, err);
	if (record.type == RECORD_EXIT && task_decode(&record, &exit))
		offcpu_tracker_remove(&state->offcpu, exit.tid);
	record.time = sideband_time(&record);
	return process_table_apply(&state->table, &record, err);
}

static bool end_round(struct rotation_state *state, enum round_end end, struct reel_error *err)
{
	struct buffer settled = state->last_round;

	state->last_round = state->this_round;
	state->this_round = settled;
	state->round_end_time = state->newest_time;
	records_for (record, settled.data, settled.size)
		if (!apply_record(state, record, err))
			return false;
	/* No sample is looked up in this table, and a replay skips threads that await reaping. */
	if (end >= ROUND_IS_DUE && settled.size)
		process_table_reap_now(&state->table, UINT64_MAX);
	else
		process_table_reap(&state->table, UINT64_MAX);
	if (end >= ROUND_IS_DUE)
		offcpu_tracker_sweep(&state->offcpu, &state->table);
	buffer_reuse(&state->this_round);
	return true;
}

bool rotation_state_update(struct rotation_state *state, const struct record_chunk *chunk,
			   struct reel_error *err)
{
	state->has_history = true;
	state->newest_time = MAX(state->newest_time, chunk->clock_time ?: chunk->stats.last_time);
	put_bytes(&state->this_round, chunk->sideband.data, chunk->sideband.size);
	return buffer_check(&state->this_round, err) &&
	       offcpu_tracker_update(&state->offcpu, state->layout, chunk->offcpu_records.data,
				     chunk->offcpu_records.size, err) &&
	       (!chunk->end || end_round(state, chunk->end, err));
}

/* Repeats only the records needed to symbolize later samples. An EXIT would be counted twice. */
static void repeat_sideband(const struct buffer *sideband, struct buffer *out)
{
	records_for (record, sideband->data, sideband->size)
		if (record.type == RECORD_MMAP || record.type == RECORD_MMAP2 ||
		    record.type == RECORD_COMM || record.type == RECORD_FORK ||
		    record.type == RECORD_KSYMBOL || record.type == RECORD_CGROUP ||
		    record.type == RECORD_CORRECTION)
			put_bytes(out, record.bytes, record.size);
}

void rotation_state_synthesize(const struct rotation_state *state, struct buffer *sideband,
			       struct buffer *records)
{
	const struct event_plan *plan = state->layout->plan;
	const struct sample_id sample_id = { .attr = &plan->events.items[plan->sideband].attr };

	if (!state->has_history)
		return;
	cgroup_table_replay(&state->cgroups, &sample_id, sideband);
	process_table_replay(&state->table, &sample_id, sideband);
	repeat_sideband(&state->last_round, sideband);
	repeat_sideband(&state->this_round, sideband);
	put_empty_record(sideband, RECORD_FINISHED_INIT);
	offcpu_tracker_put_blocked(&state->offcpu, state->round_end_time, records);
}

void rotation_state_free(struct rotation_state *state)
{
	process_table_free(&state->table);
	cgroup_table_free(&state->cgroups);
	buffer_free(&state->last_round);
	buffer_free(&state->this_round);
	offcpu_tracker_free(&state->offcpu);
}
