#include "analysis/pass.h"

#include "analysis/batches.h"
#include "format/event_ids.h"

/* Where few records are kept, a batch would otherwise pin a great many blocks. */
enum { BYTES_BETWEEN_FLUSHES = 4 * MIB };

static const struct analysis *analysis_of(const struct input_state *in)
{
	return in->context->symbols.analysis;
}

/* The stage after off-CPU. The context is the machine. */
static bool send_wait(void *machine, const struct entry *entry, struct reel_error *err)
{
	return deferred_take_sample(&((struct machine *)machine)->deferred, entry, err);
}

/* An event that excludes the kernel takes no sample there, so a sample must not get all the time
 * since the one before. */
static bool weigh_in_time(struct machine *machine, struct entry *entry,
			  const struct perf_event_attr *attr, struct reel_error *err)
{
	uint64_t usual = attr->freq && attr->sample_freq ? NS_PER_SECOND / attr->sample_freq : 0,
		 ran;
	struct sample fields;

	if (is_clock_event(attr) && !attr->exclude_kernel)
		return true;
	if (!offcpu_take_runtime(&machine->offcpu, entry, &ran, err))
		return false;
	if (is_clock_event(attr))
		entry->weight = entry->weight
					?: sample_decode(&entry->record, &fields) ? fields.period
										  : 0;
	else
		entry->weight = (attr->exclude_kernel && usual ? MIN(ran, 2 * usual) : ran) ?: usual ?: 1;
	return !attr->exclude_kernel || !ran ||
	       offcpu_add_unsampled(&machine->offcpu, entry, ran - entry->weight, err);
}

static bool feed_offcpu(struct offcpu *offcpu, const struct entry *entry,
			const struct input_event *bound, struct reel_error *err)
{
	switch (bound->role) {
	case ROLE_WAIT_STACKS:
		return offcpu_take_stack(offcpu, entry, bound->sched, err);
	case ROLE_DISK_WAITS:
		return offcpu_take_disk_mark(offcpu, entry, err);
	case ROLE_WAKEUPS:
	case ROLE_WAKER_STACKS:
		return offcpu_take_wakeup(offcpu, entry, bound->sched,
					  bound->role == ROLE_WAKER_STACKS, err);
	default:
		return true;
	}
}

static bool takes_wall_time(struct input_state *in, uint64_t time)
{
	struct analysis_stats *stats = &in->context->stats;
	uint64_t wall = input_state_wall_time(in, time);
	bool is_taken = wall && wall_span_has(analysis_of(in)->options.filters.span, wall);

	wall_extent_add(&stats->seen, (struct wall_extent){ wall, wall });
	stats->meets_span |= is_taken;
	return is_taken;
}

static inline bool route_sample(struct input_state *in, struct entry *entry,
				const struct event *event, struct reel_error *err)
{
	const struct input_event *bound = &in->events.by_index.items[event->index];

	entry->event = bound->event;
	if (unlikely(bound->role != ROLE_SAMPLES)) {
		if (bound->role != ROLE_CPU_TIME)
			return feed_offcpu(&in->machine->offcpu, entry, bound, err);
		if (!weigh_in_time(in->machine, entry, &event->attr, err))
			return false;
	}
	if (!time_ranges_contain(&analysis_of(in)->times, entry->time) ||
	    (unlikely(in->has_span) && !takes_wall_time(in, entry->time)))
		return true;
	if (unlikely(in->events.defers_callchains))
		return deferred_take_sample(&in->machine->deferred, entry, err);
	return batches_take(in->context->batches, entry, err);
}

/* Each counter that the sample read is a sample of its own, weighed by its rise. */
static bool take_counters(struct input_state *in, struct entry *entry, struct reel_error *err)
{
	const struct event *leader = entry->record.event;
	const struct perf_event_attr *attr = &leader->attr;
	struct sample sample;

	if (!sample_decode(&entry->record, &sample))
		return route_sample(in, entry, leader, err);
	for (size_t i = 0; i < read_value_count(attr, &sample.read_values); i++) {
		struct read_value read = read_value_at(attr, &sample.read_values, i);
		const struct event *member = metadata_event_of(in->metadata, read.id);

		if (!machine_read_counter(in->machine, read.id, attr->inherit ? sample.tid : 0,
					  read.value, &entry->weight))
			return fail_no_memory(err);
		entry->counter = i + 1;
		if (member && member->index < in->events.by_index.count && entry->weight &&
		    !route_sample(in, entry, member, err))
			return false;
	}
	return true;
}

static inline bool take_sample(struct input_state *in, const struct record *record,
			       struct reel_error *err)
{
	bool has_counters = attr_reads_counters(&record->event->attr);
	/* It is made in its batch, unless it may cause another entry to be sent first. */
	struct entry own, *entry = unlikely(has_counters || in->events.offcpu.excludes_kernel)
					   ? &own
					   : batches_next(in->context->batches);

	entry->record = *record;
	entry->time = unlikely(time_is_sentinel(record->time)) &&
				      !in->context->symbols.needs.sentinel_times
			      ? in->machine->now
			      : record->time;
	entry->deferred = NULL;
	entry->cause = NULL;
	entry->waker = NULL;
	entry->weight = entry->counter = entry->repeats = 0;
	entry->is_sample = true;
	entry->is_kept = false;
	entry->state = THREAD_RUNNING;
	if (!input_state_tie_sample(in, entry, err))
		return false;
	return unlikely(has_counters) ? take_counters(in, entry, err)
				      : route_sample(in, entry, record->event, err);
}

/* Whether a sample's fate depends on nothing but its thread, its ip and the sideband so far. */
static bool can_cache_entry(const struct input_state *in, const struct record *sample)
{
	return in->events.by_index.items[sample->event->index].role == ROLE_SAMPLES &&
	       !(in->needs_cgroups && sample->event->attr.sample_type & PERF_SAMPLE_CGROUP) &&
	       !in->has_span && !in->events.defers_callchains && !analysis_of(in)->times.list.count;
}

static NOINLINE bool take_first_sample(struct input_state *in, const struct record *record,
				       struct cached_entry *slot, struct reel_error *err)
{
	struct batches *batches = in->context->batches;
	struct batch *batch = batches->filling;
	struct entry *entry = batches_next(batches);
	size_t index = batch->count;

	if (!take_sample(in, record, err))
		return false;
	if (!slot || slot->generation != batches->entries.generation || batch->count == index ||
	    !can_cache_entry(in, record))
		return true;
	if (!batches->sums_leaves) {
		slot->first = &batch->items[index];
		slot->first->shares_entry = true;
	} else if (index && can_sum_at(entry, slot->ip)) {
		/* A sum has the time of its last sample, so a batch's first is left for the span.
		 */
		slot->first = &batch->items[index];
		entry->weight = period_of_record(record);
	}
	return true;
}

static ALWAYS_INLINE bool take_any_sample(struct input_state *in, struct batches *batches,
					  const struct record *record, struct reel_error *err)
{
	struct cached_entry *slot =
		entry_cache_slot(&batches->entries, record, batches->sums_leaves);

	if (unlikely(!slot || !slot->first))
		return take_first_sample(in, record, slot, err);
	if (!batches->sums_leaves)
		return batches_take_like(batches, slot->first, record, err);
	entry_add_sample(&batches->filling->entries[slot->first->entry], record);
	return true;
}

static bool take_exit(struct input_state *in, struct entry entry, struct reel_error *err)
{
	struct task_record exit;

	if (!task_decode(&entry.record, &exit) ||
	    !process_table_find(&in->scope->table, exit.pid, exit.tid))
		return true;
	return input_state_tie(in, &entry, exit.pid, exit.tid, err) &&
	       offcpu_take_exit(&in->machine->offcpu, &entry, err) &&
	       deferred_release(&in->machine->deferred, entry.thread, NULL, err);
}

static bool take_switch(struct input_state *in, const struct entry *entry, struct reel_error *err)
{
	const struct task *task =
		process_table_find(&in->scope->table, entry->thread->pid, entry->thread->tid);

	return analysis_of(in)->options.time_kind == TIME_CPU || task->has_exited ||
	       offcpu_take_switch(&in->machine->offcpu, entry,
				  task->start_time ? 0 : in->machine->first_time, err);
}

static bool feed_stages(struct input_state *in, const struct entry *entry, struct reel_error *err)
{
	switch (entry->record.type) {
	case RECORD_EXIT:
		return take_exit(in, *entry, err);
	case RECORD_COMM:
		return !(entry->record.misc & PERF_RECORD_MISC_COMM_EXEC) ||
		       offcpu_take_exec(&in->machine->offcpu, entry, err);
	case RECORD_SWITCH:
	case RECORD_SWITCH_CPU_WIDE:
		return take_switch(in, entry, err);
	case RECORD_CALLCHAIN_DEFERRED:
		return deferred_release(&in->machine->deferred, entry->thread, entry, err);
	default:
		return true;
	}
}

static bool is_wanted_sideband(struct input_state *in, const struct entry *entry)
{
	const struct analysis *analysis = analysis_of(in);
	const struct thread *thread = entry->thread;

	if (!in->context->symbols.needs.sideband ||
	    (entry->time && !time_ranges_contain(&analysis->times, entry->time)) ||
	    (entry->time && in->has_span &&
	     !wall_span_has(analysis->options.filters.span,
			    input_state_wall_time(in, entry->time))))
		return false;
	return !analysis->filter.tests_threads || entry->record.type == RECORD_LOST ||
	       filter_takes_thread(&analysis->filter, thread->pid, thread->tid, thread->comm);
}

static bool take_sideband(struct input_state *in, const struct record *record, bool is_repeat,
			  struct reel_error *err)
{
	struct batches *batches = in->context->batches;
	struct entry entry;

	if (record->type != RECORD_FINISHED_ROUND)
		entry_cache_forget(&batches->entries);
	if (!input_state_apply(in, record, is_repeat, &entry, err))
		return false;
	if (is_repeat)
		return true;
	if (!feed_stages(in, &entry, err))
		return false;
	/* A reference to the maps would make each later mapping copy a part of them. */
	entry.maps = entry.kernel = NULL;
	if (is_wanted_sideband(in, &entry) && !batches_take(batches, &entry, err))
		return false;
	/* A pipe's next record may be long in coming. */
	return !in->input->is_stream || record->type != RECORD_FINISHED_ROUND ||
	       batches_flush(batches, err);
}

static bool take_records(struct pass *pass, struct reel_error *err)
{
	struct input_state *in = pass->source.file->state;
	struct batches *batches = in->context->batches;
	struct machine *machine = in->machine;

	if (in->has_new_anchors && !input_state_take_anchors(in, err))
		return false;
	/* The records before may have been another input's. */
	entry_cache_forget(&batches->entries);
	while (!batches_end_turn(batches)) {
		const struct record *record = record_source_next(&pass->source);

		if (unlikely(!record)) {
			pass->stage = PASS_AT_STEP;
			break;
		}
		if (!input_state_prepare(in, record, err))
			return false;
		machine->offcpu.kinds = in->events.offcpu;
		if (likely(!time_is_sentinel(record->time))) {
			machine->first_time = machine->first_time ?: record->time;
			machine->now = MAX(machine->now, record->time);
		}
		if (likely(record->type == RECORD_SAMPLE && record->event)
			    ? !pass->source.is_repeat && !take_any_sample(in, batches, record, err)
			    : !take_sideband(in, record, pass->source.is_repeat, err))
			return false;
		if (unlikely((pass->bytes_since_flush += record->size) > BYTES_BETWEEN_FLUSHES)) {
			pass->bytes_since_flush = 0;
			return input_state_report_progress(in, err) && batches_flush(batches, err);
		}
	}
	return true;
}

static struct machine *new_machine(const struct pass *pass, const struct run *run,
				   struct reel_error *err)
{
	struct input_context *context = pass->context;
	const struct analysis *analysis = context->symbols.analysis;
	label_mask labels = context->symbols.needs.labels | analysis->tested_labels;
	struct machine *machine = NEW(struct machine, err);

	if (!machine)
		return NULL;
	*machine = (struct machine){
		.run = run,
		.deferred.next = { .take = batches_take, .context = context->batches },
		.offcpu.next = { .take = send_wait, .context = machine },
		.offcpu.times = { .ranges = &analysis->times,
				  .span = analysis->options.filters.span },
		.offcpu.stats = &context->stats,
		.offcpu.causes = &context->causes,
		.offcpu.min_wait = analysis->options.min_wait,
		.offcpu.max_wait = analysis->options.max_wait,
		.offcpu.wants_reasons = labels & label_mask_of(LABEL_REASON),
		.offcpu.wants_wakers = labels & label_mask_of(LABEL_WAKER),
	};
	array_for (part, pass->source.parts)
		machine->unopened_files += part->input->run == run;
	return machine;
}

/* Returns the machine of an input whose turn has come, with the input counted as open. */
static struct machine *enter_machine(struct pass *pass, const struct input *input,
				     struct reel_error *err)
{
	if (!array_extend(&pass->machines, input->run->index + 1)) {
		fail_no_memory(err);
		return NULL;
	}
	struct machine **machine = &pass->machines.items[input->run->index];

	if (!*machine && !(*machine = new_machine(pass, input->run, err)))
		return NULL;
	(*machine)->unopened_files--;
	(*machine)->open_files++;
	return *machine;
}

static bool open_input(struct pass *pass, struct reel_error *err)
{
	struct source_file *file = pass->source.file;
	const struct input *input = file->part->input;
	struct machine *machine = enter_machine(pass, input, err);

	if (!machine ||
	    !(file->state = input_state_new(pass->context, machine, input, file->reader, err)))
		return false;
	machine->offcpu.times.clock = &file->state->scope->wall_clock;
	if (analysis_of(file->state)->options.time_kind != TIME_CPU)
		machine->offcpu.event = pass->context->events.all.items[0];
	return true;
}

/* A file that was pruned is like one with no records. */
static bool skip_input(struct pass *pass, struct reel_error *err)
{
	const struct source_part *part = &pass->source.parts->items[pass->source.unopened - 1];
	struct machine *machine = enter_machine(pass, part->input, err);

	pass->context->stats.pruned_files += part->kind != PART_HEAD;
	return machine && machine_end_file(machine, 0, err) &&
	       batches_flush(pass->context->batches, err) &&
	       batches_drain(pass->context->batches, err);
}

static bool end_input(struct pass *pass, struct reel_error *err)
{
	struct input_state *in = pass->source.file->state;

	pass->stage = PASS_AT_CLOSE;
	/* The source that reads the rest of the file reports all else about it. */
	if (pass->source.file->part->kind == PART_HEAD)
		pass->context->stats.lost += in->loss.in_rings - in->repeated_loss;
	else if (!input_state_finish(in, err))
		return false;
	return machine_end_file(in->machine, in->reach, err) &&
	       batches_flush(pass->context->batches, err);
}

/* The batches refer to the reader's blocks and events. */
static bool close_input(struct pass *pass, struct reel_error *err)
{
	struct machine *machine = pass->source.file->state->machine;

	if (!batches_drain(pass->context->batches, err))
		return false;
	if (batches_end_turn(pass->context->batches))
		return true;
	pass->stage = PASS_AT_STEP;
	input_state_free(MOVE(pass->source.file->state));
	if (!machine->open_files && !machine->unopened_files) {
		pass->machines.items[machine->run->index] = NULL;
		machine_free(machine);
	}
	return true;
}

static bool step_source(struct pass *pass, struct reel_error *err)
{
	switch (record_source_step(&pass->source, err)) {
	case SOURCE_OPENED:
		return open_input(pass, err);
	case SOURCE_RECORDS:
		pass->stage = PASS_AT_RECORDS;
		return true;
	case SOURCE_ENDED:
		return end_input(pass, err);
	case SOURCE_VANISHED:
		return skip_input(pass, err);
	case SOURCE_DONE:
		pass->stage = PASS_DONE;
		return true;
	default:
		return false;
	}
}

struct reader *pass_reader(void *context)
{
	const struct pass *pass = context;

	return pass->stage == PASS_AT_RECORDS ? pass->source.file->reader : NULL;
}

bool pass_advance(void *context, bool *is_done, struct reel_error *err)
{
	struct pass *pass = context;
	bool ok = true;

	while (ok && pass->stage != PASS_DONE && !batches_end_turn(pass->context->batches))
		ok = pass->stage == PASS_AT_RECORDS ? take_records(pass, err)
		     : pass->stage == PASS_AT_CLOSE ? close_input(pass, err)
						    : step_source(pass, err);
	*is_done = pass->stage == PASS_DONE;
	return ok;
}

void pass_free(struct pass *pass)
{
	if (pass->source.file)
		input_state_free(pass->source.file->state);
	array_for (file, &pass->source.waiting)
		input_state_free((*file)->state);
	array_for (machine, &pass->machines)
		machine_free(*machine);
	array_free(&pass->machines);
	record_source_free(&pass->source);
}
