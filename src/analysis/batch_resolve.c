/* A worker's part of a sample stream. */
#include "analysis/batch.h"

#include "analysis/boots.h"
#include "format/identify.h"
#include "symbol/stripped_advice.h"

/* The conditions' verdict on a thread. The batch keeps its threads alive, so none is confused. */
struct verdict {
	const struct thread *thread;
	int32_t cpu;
	const struct wait_cause *cause;
	bool holds;
};

struct condition_cache {
	label_mask labels;
	bool tests_cpu, tests_trace;
	struct buffer trace;
	struct verdict verdicts[128];
};

/* Consecutive samples of one scope. Only the times at its ends need converting. */
struct stretch {
	const struct process_scope *scope;
	struct time_range times;
};

/* The fields of the record that was decoded last. */
struct decoded {
	uint64_t sample_type; /* 0 unless it was a sample */
	struct sample fields;
};

/* What holds for all the samples of an entry. */
struct entry_plan {
	bool is_hidden, with_frames, unwinds_ahead;
};

struct batch_work {
	struct batch *batch;
	const struct filter *filter;
	const struct sample_needs *needs;
	struct resolver *resolver;
	struct condition_cache *conditions; /* NULL if there are none */
	struct stretch *stretch;
	struct decoded *decoded;
	struct entry_plan *plans; /* by entry */
};

static NOINLINE void decode_afresh(const struct entry *entry, struct decoded *decoded)
{
	const struct record *record = &entry->record;
	struct sample *fields = &decoded->fields;

	decoded->sample_type = 0;
	if (record->type == RECORD_SAMPLE ? !sample_decode(record, fields)
					  : !record->event || !sample_id_decode(record, fields))
		*fields = (struct sample){ .pid = -1, .tid = -1, .cpu = -1 };
	else if (record->type == RECORD_SAMPLE)
		decoded->sample_type = record->event->attr.sample_type;
	if (unlikely(entry->counter))
		fields->id = read_value_at(&record->event->attr, &fields->read_values,
					   entry->counter - 1)
				     .id;
}

/* The result lasts until the next call. The reader has dropped any sample that would not decode. */
static ALWAYS_INLINE const struct sample *decode(const struct batch_work *w,
						 const struct entry *entry)
{
	const struct record *record = &entry->record;
	struct decoded *last = w->decoded;

	if (likely(record->type == RECORD_SAMPLE && record->event && !record->swap &&
		   record->event->layout.is_common &&
		   last->sample_type == record->event->attr.sample_type))
		sample_decode_common(record, &last->fields);
	else
		decode_afresh(entry, last);
	return &last->fields;
}

static bool wants_frames(const struct sample_needs *needs, const struct stream_event *event)
{
	const struct sample_formatter *formatter = &needs->formatter;

	return needs->frames != FRAMES_NONE &&
	       !(formatter->skips_frames && formatter->skips_frames(formatter->context, event));
}

/* A sample that a filter will hide must not have its binaries loaded, or warned of. */
static bool can_unwind_ahead(const struct batch_work *w, const struct entry *entry)
{
	const struct record *record = &entry->record;

	return record->type == RECORD_SAMPLE && record->event &&
	       attr_copies_stack(&record->event->attr) &&
	       !has_branch_call_stack(&record->event->attr) && entry->event->has_stacks &&
	       entry->state != THREAD_IN_KERNEL && w->needs->frames == FRAMES_STACK &&
	       !w->filter->tests_leaves;
}

static void plan_entries(const struct batch_work *w)
{
	for (size_t i = 0; i < w->batch->entry_count; i++) {
		const struct entry *entry = &w->batch->entries[i];
		const struct thread *thread = entry->thread;
		struct entry_plan *plan = &w->plans[i];

		*plan = (struct entry_plan){
			.is_hidden = entry->is_sample && w->filter->tests_threads &&
				     !filter_takes_thread(w->filter, thread->pid, thread->tid,
							  thread->comm),
			.with_frames = entry->is_sample && wants_frames(w->needs, entry->event),
		};
		plan->unwinds_ahead =
			plan->with_frames && !plan->is_hidden && can_unwind_ahead(w, entry);
	}
}

static bool takes_leaf(const struct filter *filter, const struct frame *leaf)
{
	if (!filter_takes_dso(filter, leaf->dso->info.name, leaf->dso->info.path))
		return false;
	for (const struct frame *frame = leaf; frame <= real_frame(leaf); frame++)
		if (filter_takes_symbol(filter, frame->function ? frame->function->name : NULL))
			return true;
	return false;
}

static bool test_labels(const struct batch_work *w, const struct resolved_sample *sample)
{
	struct label labels[MAX_LABELS];

	return conditions_hold(&w->filter->conditions, labels,
			       sample_labels(sample, w->conditions->labels, labels));
}

static bool test_with_trace(const struct batch_work *w, const struct entry *entry,
			    const struct sample *fields, struct resolved_sample sample)
{
	struct buffer *trace = &w->conditions->trace;

	trace->size = 0;
	resolver_enter(w->resolver, entry);
	put_trace_label(trace, &sample,
			&(struct sample_details){ .fields = fields, .resolver = w->resolver });
	sample.text = cursor_over(trace->data, trace->size, false);
	return !trace->failed && test_labels(w, &sample);
}

static NOINLINE bool meets_conditions(const struct batch_work *w, const struct entry *entry,
				      const struct sample *fields,
				      const struct resolved_sample *sample)
{
	struct condition_cache *cache = w->conditions;
	int32_t cpu = cache->tests_cpu ? sample->cpu : 0;

	/* These are not about the thread that they interrupted. */
	if (entry->record.type == RECORD_LOST || entry->record.type == RECORD_CGROUP)
		return true;
	if (cache->tests_trace && entry->is_sample)
		return test_with_trace(w, entry, fields, *sample);
	uint64_t hash =
		(hash_pair((uintptr_t)sample->thread, cpu) >> 32) + (uintptr_t)sample->cause / 8;
	struct verdict *known = &cache->verdicts[hash % ARRAY_SIZE(cache->verdicts)];

	if (known->thread != sample->thread || known->cpu != cpu || known->cause != sample->cause)
		*known = (struct verdict){ sample->thread, cpu, sample->cause,
					   test_labels(w, sample) };
	return known->holds;
}

static NOINLINE void end_stretch(const struct batch_work *w)
{
	const struct process_scope *scope = w->stretch->scope;
	struct time_range times = w->stretch->times;
	struct analysis_stats *stats = &w->batch->stats;

	if (!scope)
		return;
	stats->first_time = MIN(stats->first_time, run_merge_time(scope->run, times.first));
	stats->last_time = MAX(stats->last_time, run_merge_time(scope->run, times.last));
	wall_extent_add(&stats->wall,
			wall_clock_extent(&scope->wall_clock, times.first, times.last));
}

static void count_sample(const struct batch_work *w, const struct entry *entry, enum stack_end end)
{
	struct stretch *stretch = w->stretch;

	if (unlikely(entry->scope != stretch->scope)) {
		end_stretch(w);
		*stretch = (struct stretch){ entry->scope, { entry->time, entry->time } };
	}
	stretch->times.first = MIN(stretch->times.first, entry->time);
	stretch->times.last = MAX(stretch->times.last, entry->time);
	w->batch->stats.stacks_by_end[end] += entry->repeats + 1;
	w->batch->stats.samples += entry->repeats + 1;
}

static void count_truncation(const struct batch_work *w, const struct entry *entry,
			     const struct sample *fields, const struct stack *stack)
{
	enum special_end special = special_end_of(entry, fields, stack);

	if (special != SPECIAL_END_COUNT)
		w->batch->stats.stacks_by_special_end[special]++;
}

/* An estimate is enough to choose advice, so only a few of the stacks are searched. */
enum { UNNAMED_SAMPLING_PERIOD = 8 };

static NOINLINE void count_unnamed(const struct stack *stack, unsigned periods)
{
	for (uint32_t i = 0; i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];

		if ((frame->function && !frame->function->is_unnamed) || !frame->dso->binary ||
		    frame->flags & FRAME_IS_DATA)
			continue;
		binary_count_unnamed(frame->dso->binary, periods * UNNAMED_SAMPLING_PERIOD);
		return;
	}
}

static enum sample_kind resolve_sample(const struct batch_work *w, const struct entry *entry,
				       const struct sample *fields, struct resolved_sample *sample)
{
	const struct sample_formatter *formatter = &w->needs->formatter;
	const struct entry_plan plan = w->plans[entry - w->batch->entries];
	struct sample_details details = { .fields = fields,
					  .resolver = w->resolver,
					  .scratch = w->batch->scratch };
	const struct frame *leaf = NULL;

	sample->weight = entry->weight ?: fields->period;
	if (plan.is_hidden)
		return SAMPLE_HIDDEN;
	resolver_enter(w->resolver, entry);
	if (plan.with_frames || w->filter->tests_leaves)
		leaf = resolver_leaf(w->resolver, fields);
	if (w->filter->tests_leaves && !takes_leaf(w->filter, leaf))
		return SAMPLE_HIDDEN;
	if (plan.with_frames) {
		resolver_stack(w->resolver, fields, leaf, &sample->stack, &details.addresses);
		w->batch->stats.stacks_without_callers += resolver_lacks_callers(w->resolver);
	}
	count_sample(w, entry, sample->stack.end);
	if (plan.with_frames && w->batch->stats.samples % UNNAMED_SAMPLING_PERIOD < sample->count)
		count_unnamed(&sample->stack, (sample->count + UNNAMED_SAMPLING_PERIOD - 1 -
					       w->batch->stats.samples % UNNAMED_SAMPLING_PERIOD) /
						      UNNAMED_SAMPLING_PERIOD);
	if (unlikely(sample->stack.end != STACK_COMPLETE))
		count_truncation(w, entry, fields, &sample->stack);
	if (formatter->sample)
		formatter->sample(formatter->context, sample, &details, &w->batch->text);
	return SAMPLE_SHOWN;
}

/* A freed frame's address can be reused, but only under another symbolizer, and so among frames
 * with other serial numbers. */
static void hash_sample(const struct resolved_sample *sample, bool with_tid,
			struct item_result *result)
{
	const struct stack *stack = &sample->stack;
	size_t callers = stack->depth - 1;

	result->callers_hash =
		hash_pair(hash_bytes(stack->frames + 1, callers * sizeof *stack->frames),
			  callers ? stack->frames[1]->serial : 0);
	result->hash = hash_pair(
		hash_pair(result->callers_hash + sample->event->id, stack->frames[0]->serial),
		(uint64_t)stack->leaf->serial << 32 |
			(with_tid ? (uint32_t)sample->thread->tid : 0));
}

static bool keep_result(const struct batch_work *w, size_t index,
			const struct resolved_sample *sample)
{
	struct batch *batch = w->batch;
	const struct stack *stack = &sample->stack;

	if (!array_reserve(&batch->frames, batch->frames.count + stack->depth))
		return false;
	if (stack->depth)
		memcpy(batch->frames.items + batch->frames.count, stack->frames,
		       stack->depth * sizeof *stack->frames);
	batch->frames.count += stack->depth;
	batch->results[index] = (struct item_result){
		.weight = sample->weight,
		.leaf = stack->leaf,
		.frames_end = batch->frames.count,
		.text_end = batch->text.size,
		.cpu = sample->cpu,
		.kind = sample->kind,
		.end = stack->end,
	};
	if (w->needs->hash && stack->leaf)
		hash_sample(sample, w->needs->hash == HASH_STACK_AND_TID, &batch->results[index]);
	return batch->frames.count < UINT32_MAX && batch->text.size < UINT32_MAX;
}

/* Starts the sample, and returns whether the filters on CPUs and labels take it. */
static ALWAYS_INLINE bool admit(const struct batch_work *w, const struct entry *entry,
				const struct sample *fields, struct resolved_sample *sample)
{
	sample_from_entry(sample, entry);
	sample->kind = entry->is_sample ? SAMPLE_SHOWN : SAMPLE_SIDEBAND;
	sample->cpu = fields->cpu;
	sample->weight = 0;
	sample->stack = (struct stack){ 0 };
	return filter_takes_cpu(w->filter, fields->cpu) &&
	       (likely(!w->conditions) || meets_conditions(w, entry, fields, sample));
}

static bool resolve_entry(const struct batch_work *w, size_t index, struct resolved_sample *sample)
{
	const struct sample_formatter *formatter = &w->needs->formatter;
	const struct entry *entry = batch_entry_at(w->batch, index);
	const struct sample *fields = decode(w, entry);

	if (!admit(w, entry, fields, sample))
		sample->kind = SAMPLE_DROPPED;
	else if (likely(entry->is_sample))
		sample->kind = resolve_sample(w, entry, fields, sample);
	else if (formatter->sideband)
		formatter->sideband(formatter->context, sample, &w->batch->text);
	if (sample->kind == SAMPLE_HIDDEN && !w->needs->hidden)
		sample->kind = SAMPLE_DROPPED;
	return w->needs->text_only || keep_result(w, index, sample);
}

static bool unwinds_ahead(const struct batch_work *w, size_t index)
{
	return w->plans[w->batch->items[index].entry].unwinds_ahead;
}

/* The fields before the copy, and its size, which comes last. */
static ALWAYS_INLINE void prefetch_around_copy(const struct batch_item *item)
{
	for (size_t at = 0; at < 320; at += 64)
		__builtin_prefetch(item->bytes + at);
	__builtin_prefetch(item->bytes + item->size - 1);
	__builtin_prefetch(item->bytes + item->size - 24);
}

/* Unwinds the next group of stack copies, and returns the index at which it ends. */
static NOINLINE size_t unwind_ahead(const struct batch_work *w, size_t first)
{
	struct resolved_sample sample = { 0 };
	size_t end = first;

	for (size_t count = 0; end < w->batch->count && count < LANE_COUNT; end++)
		if (unwinds_ahead(w, end)) {
			prefetch_around_copy(&w->batch->items[end]);
			count++;
		}
	resolver_forget_stacks(w->resolver);
	for (size_t i = first; i < end; i++) {
		if (!unwinds_ahead(w, i))
			continue;
		const struct entry *entry = batch_entry_at(w->batch, i);
		const struct sample *fields = decode(w, entry);

		if (admit(w, entry, fields, &sample))
			resolver_expect_stack(w->resolver, entry, fields);
	}
	resolver_unwind_expected(w->resolver);
	return end;
}

/* A program is in nearly all of its stacks, has the lowest mapping, and tends to be their largest
 * binary. Yet its first samples are in the dynamic loader. */
static void preload_programs(const struct batch_work *w)
{
	for (size_t i = 0; i < w->batch->entry_count; i++) {
		const struct address_space *maps = w->batch->entries[i].maps;
		uint64_t start = 0, lowest = UINT64_MAX;

		if (!w->plans[i].unwinds_ahead || !maps)
			continue;
		address_space_gap(maps, 0, &start, &lowest);
		const struct mapping *program = address_space_find(maps, lowest);

		if (program && program->file->dso && program->file->dso->binary)
			binary_preload(program->file->dso->binary);
	}
}

/* The first batch's worker is loading the kernel's symbols, which every batch will wait for. This
 * gets the programs' binaries loaded meanwhile. */
static void symbolize_user_leaves(const struct batch_work *w)
{
	for (size_t i = 0; i < w->batch->count; i++) {
		const struct entry *entry = batch_entry_at(w->batch, i);
		uint16_t cpumode = entry->record.misc & PERF_RECORD_MISC_CPUMODE_MASK;

		if (!entry->is_sample || cpumode != PERF_RECORD_MISC_USER ||
		    !wants_frames(w->needs, entry->event))
			continue;
		const struct sample *fields = decode(w, entry);

		resolver_enter(w->resolver, entry);
		if (filter_takes_cpu(w->filter, fields->cpu))
			resolver_leaf(w->resolver, fields);
	}
}

static void condition_cache_free(struct condition_cache *cache)
{
	buffer_free(&cache->trace);
}

bool batch_resolve(struct batch *batch, const struct symbolizer_context *context,
		   struct resolver *resolver, struct reel_error *err)
{
	label_mask tested = context->analysis->tested_labels;
	SCOPED(condition_cache_free)
	struct condition_cache conditions = {
		.labels = tested,
		.tests_cpu = tested & label_mask_of(LABEL_CPU),
		.tests_trace = tested & label_mask_of(LABEL_TRACE),
	};
	struct entry_plan plans[BATCH_ENTRIES];
	const struct batch_work w = {
		.batch = batch,
		.filter = &context->analysis->filter,
		.needs = &context->needs,
		.resolver = resolver,
		.conditions = tested ? &conditions : NULL,
		.stretch = &(struct stretch){ 0 },
		.decoded = &(struct decoded){ 0 },
		.plans = plans,
	};
	struct resolved_sample sample = { 0 };

	plan_entries(&w);
	/* A binary that only hidden threads run need not be loaded. */
	if (unlikely(batch->is_early) && !w.filter->tests_threads && !tested) {
		preload_programs(&w);
		symbolize_user_leaves(&w);
	}
	memset(batch->scratch, 0, w.needs->formatter.scratch_size);
	batch->stats = (struct analysis_stats){ .first_time = UINT64_MAX };
	resolver_forget_stacks(resolver);
	for (size_t i = 0, unwound = 0; i < batch->count; i++) {
		if (unlikely(unwinds_ahead(&w, i)) && i >= unwound)
			unwound = unwind_ahead(&w, i);
		if (!resolve_entry(&w, i, &sample))
			return fail_no_memory(err);
	}
	end_stretch(&w);
	return resolver_check(resolver, err) && buffer_check(&batch->text, err) &&
	       buffer_check(&conditions.trace, err);
}
