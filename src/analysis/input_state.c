#include "analysis/input_state.h"

#include "analysis/batches.h"
#include "base/kernel_names.h"
#include "symbol/embedded/embedded.h"

enum { MAX_EVENT_UPDATES = 256 }; /* each takes time for every event and tracepoint */

static bool wait_for_workers(const struct input_context *context, struct reel_error *err)
{
	return !context->batches || batches_drain(context->batches, err);
}

bool input_context_announce_events(struct input_context *context, struct reel_error *err)
{
	const struct sample_formatter *formatter = &context->symbols.needs.formatter;

	if (!formatter->events_changed || context->events_announced == context->events.all.count)
		return true;
	context->events_announced = context->events.all.count;
	return wait_for_workers(context, err) &&
	       formatter->events_changed(formatter->context, &context->events.all, err);
}

static bool bind_events(struct input_state *s, struct reel_error *err)
{
	const struct analysis *analysis = s->context->symbols.analysis;
	label_mask labels = s->context->symbols.needs.labels | analysis->tested_labels;

	if (!event_table_bind(&s->context->events, s->metadata, &s->events, err))
		return false;
	s->events_are_stale = false;
	/* Workers test it and then rely on it, so once it is known it stays. */
	if (s->scope->arch == UNWIND_UNSUPPORTED)
		s->scope->arch = unwind_arch_named(metadata_arch(s->metadata) ?: "");
	s->needs_maps =
		s->context->symbols.needs.frames != FRAMES_NONE || analysis->filter.tests_leaves;
	s->needs_cgroups = labels_need_cgroups(labels);
	s->needs_threads = s->needs_maps || labels || analysis->filter.tests_threads ||
			   analysis->options.time_kind != TIME_CPU || s->events.defers_callchains;
	return input_context_announce_events(s->context, err);
}

bool input_state_take_anchors(struct input_state *s, struct reel_error *err)
{
	const struct wall_clock *stored = &s->metadata->wall_clock;
	struct wall_clock *used = &s->scope->wall_clock;

	s->has_new_anchors = false;
	if (wall_clock_last_time(stored) <= wall_clock_last_time(used))
		return true;
	if (!wait_for_workers(s->context, err))
		return false;
	/* The samples that have yet to be pulled must get the times that their workers saw. */
	s->has_new_anchors = s->context->batches && batches_end_turn(s->context->batches);
	s->segment = (struct wall_segment){ 0 };
	return s->has_new_anchors || wall_clock_add_all(used, stored) || fail_no_memory(err);
}

struct input_state *input_state_new(struct input_context *context, struct machine *machine,
				    const struct input *input, struct reader *reader,
				    struct reel_error *err)
{
	struct input_state *s = NEW(struct input_state, err);

	if (!s)
		return NULL;
	*s = (struct input_state){
		.context = context,
		.input = input,
		.reader = reader,
		.metadata = reader_metadata(reader),
		.machine = machine,
		.has_span = wall_span_is_set(context->symbols.analysis->options.filters.span),
	};
	s->scope = machine_scope_for(machine, &context->symbols, input, s->metadata, err);
	if (s->scope && input_state_take_anchors(s, err) && bind_events(s, err))
		return s;
	input_state_free(s);
	return NULL;
}

void input_state_free(struct input_state *s)
{
	if (!s)
		return;
	array_free(&s->events.by_index);
	scope_leave(s->scope);
	free(s);
}

static bool take_build_ids(struct input_state *s, struct reel_error *err)
{
	const struct build_id_set *ids = &s->metadata->build_ids;
	bool came_late = false;

	while (s->build_ids_taken < ids->count)
		if (!scope_add_build_id(s->scope, &ids->items[s->build_ids_taken++], &came_late,
					err))
			return false;
	return !came_late ||
	       (wait_for_workers(s->context, err) && scope_rebind_files(s->scope, err));
}

/* Records that describe events come in runs, so the events are bound only when one is needed. */
bool input_state_catch_up(struct input_state *s, const struct record *record,
			  struct reel_error *err)
{
	bool needs_events =
		record->event && (record->event->index >= s->events.by_index.count ||
				  (s->events_are_stale && record->type == RECORD_SAMPLE));

	if (needs_events && ++s->event_updates > MAX_EVENT_UPDATES)
		return fail(err, REEL_UNSUPPORTED,
			    "%s: its events change more than %d times among its samples",
			    reader_info(s->reader)->name, MAX_EVENT_UPDATES);
	return (!needs_events || bind_events(s, err)) && take_build_ids(s, err);
}

static bool continue_if_corrupt(struct input_state *s, const struct reel_error *err)
{
	if (err->status != REEL_CORRUPT)
		return false;
	if (s->corruption.status == REEL_OK)
		s->corruption = *err;
	return true;
}

static bool take_embedded_symbols(struct input_state *s, const struct record *record,
				  const struct ext_record *ext, struct reel_error *err)
{
	if (ext->version != EMBEDDED_SYMTAB_VERSION) {
		fail(err, REEL_UNSUPPORTED, "the embedded symbols are of a newer format");
		return advise(err, "use a newer perfreel");
	}
	if (binaries_read_embedded_page(s->scope->symbolizer->binaries, ext->body, err))
		return true;
	err->offset = record->offset;
	return continue_if_corrupt(s, err);
}

static bool take_ext_record(struct input_state *s, const struct record *record,
			    struct reel_error *err)
{
	struct ext_record ext;

	if (!ext_record_decode(record, &ext))
		return true;
	if (ext.kind == EXT_ANCHORS)
		return input_state_take_anchors(s, err);
	if (ext.kind == EXT_CLOCK)
		s->reach = take_u64(&ext.body);
	return ext.kind != EXT_NAMES || take_embedded_symbols(s, record, &ext, err);
}

static bool take_jitdump(struct input_state *s, const struct record *record, struct reel_error *err)
{
	struct mmap_record mmap;

	if (!mmap_decode(record, &mmap) || !path_is_jitdump(mmap.path))
		return true;
	struct jit *jit = jit_table_get(s->scope->jit, mmap.pid, err);

	return jit && wait_for_workers(s->context, err) &&
	       jit_announce_dump(jit, mmap.path, record->time, err);
}

static bool update_table(struct input_state *s, const struct record *record, struct reel_error *err)
{
	return process_table_apply(&s->scope->table, record, err) || continue_if_corrupt(s, err);
}

static bool apply_record(struct input_state *s, const struct record *record, struct reel_error *err)
{
	switch (record->type) {
	case RECORD_MMAP:
	case RECORD_MMAP2:
		if (s->needs_maps)
			return update_table(s, record, err) && take_jitdump(s, record, err);
		return !s->needs_threads || !is_cmdline_record(record) ||
		       update_table(s, record, err);
	case RECORD_KSYMBOL:
		return !s->needs_maps || update_table(s, record, err);
	case RECORD_CGROUP:
		return !s->needs_cgroups || cgroup_table_apply(&s->scope->cgroups, record, err) ||
		       continue_if_corrupt(s, err);
	case RECORD_FINISHED_ROUND:
		return take_ext_record(s, record, err);
	case RECORD_ATTR:
	case RECORD_EVENT_TYPE:
	case RECORD_EVENT_UPDATE:
	case RECORD_FEATURE:
	case RECORD_TRACING_DATA:
		s->events_are_stale = true;
		return true;
	default:
		return !s->needs_threads || update_table(s, record, err);
	}
}

bool input_state_note_cgroup(struct input_state *s, const struct record *sample, int32_t pid,
			     int32_t tid, struct reel_error *err)
{
	struct task *task = process_table_get(&s->scope->table, pid, tid, err);
	uint64_t id = sample_cgroup(sample);

	if (!task || (task->thread->cgroup && task->thread->cgroup->id == id))
		return task;
	const struct cgroup *cgroup = cgroup_table_find(&s->scope->cgroups, id);

	s->context->stats.in_unknown_cgroups += !cgroup->id;
	return task_set_cgroup(task, cgroup, err);
}

/* A record that the recorder synthesized has no real sample_id, but names its thread. */
static bool tie_sideband(struct input_state *s, struct entry *entry, struct reel_error *err)
{
	const struct record *record = &entry->record;
	struct cursor body = record_body(record);
	struct sample sample_id;

	if (!record->time && (record->type == RECORD_COMM || record->type == RECORD_MMAP ||
			      record->type == RECORD_MMAP2)) {
		int32_t pid = take_u32(&body), tid = take_u32(&body);

		if (process_table_find(&s->scope->table, pid, tid))
			return input_state_tie(s, entry, pid, tid, err);
	}
	if (!record->event || !sample_id_decode(record, &sample_id))
		sample_id.pid = sample_id.tid = -1;
	return input_state_tie(s, entry, sample_id.pid, sample_id.tid, err);
}

bool input_state_apply(struct input_state *s, const struct record *record, bool is_repeat,
		       struct entry *entry, struct reel_error *err)
{
	uint64_t lost_before = s->loss.in_rings;

	process_table_reap(&s->scope->table, process_reap_cutoff(s->machine->now));
	loss_add(&s->loss, record);
	s->repeated_loss += is_repeat ? s->loss.in_rings - lost_before : 0;
	*entry = (struct entry){
		.record = *record,
		.time = record->time,
		.event =
			record->event ? s->events.by_index.items[record->event->index].event : NULL,
	};
	return apply_record(s, record, err) && tie_sideband(s, entry, err);
}

bool input_state_report_progress(struct input_state *s, struct reel_error *err)
{
	uint64_t before = s->progress, total;

	reader_progress(s->reader, &s->progress, &total);
	return analysis_add_progress(s->context->symbols.analysis, s->progress - before, err);
}

bool input_state_finish(struct input_state *s, struct reel_error *err)
{
	struct analysis_stats *stats = &s->context->stats;
	struct reel_error outcome;

	stats->lost += lost_samples(&s->loss) - s->repeated_loss;
	stats->lost_sideband += s->loss.sideband;
	stats->lost_tracing_data |= metadata_lost_tracing_data(s->metadata);
	array_for (event, &s->metadata->events)
		stats->cannot_unwind |= s->context->symbols.needs.frames != FRAMES_NONE &&
					(*event)->attr.sample_type & PERF_SAMPLE_STACK_USER &&
					s->scope->arch == UNWIND_UNSUPPORTED;
	if (reader_outcome(s->reader, &outcome)) {
		outcome = s->corruption;
		error_prefix(&outcome, "%s", reader_info(s->reader)->name);
	} else if (outcome.status == REEL_NO_MEMORY || outcome.status == REEL_SYSTEM) {
		/* The failure is ours and not the input's, so a part must not pass for the whole.
		 */
		*err = outcome;
		return false;
	}
	stats_note_corruption(stats, s->input->rank, &outcome);
	return input_state_report_progress(s, err);
}
