#include "analysis/profile_builder.h"

#include "analysis/boots.h"
#include "analysis/sample_stream.h"
#include "profile/fields.h"

/* Samples are added this many at a time, so that their cache misses overlap. */
enum { GROUP_SIZE = 128, LABEL_CACHE_BITS = 8, MAX_CACHED_ROWS = (1 << 19) - 2 };
enum { PREFETCHED_FRAMES = 8 }; /* the outer ones are those of earlier samples */
enum { MAX_CACHED_CALLERS = (1 << 16) - 2, MIN_CACHED_ROWS = 1 << 13 };

struct known_event {
	uint32_t event, schema; /* the profile's */
};

struct cached_labels {
	struct thread *thread; /* referenced, so that no other thread can get its address */
	const struct stream_event *event;
	int32_t cpu;
	const struct wait_cause *cause;
	uint64_t slice;
	uint32_t labels;
};

struct pending_sample {
	struct profile_sample sample;
	uint64_t hash, callers_hash;
	uint32_t leaf, labels, count;
	uint32_t twin; /* a row with the same stack and leaf, or PROFILE_NONE */
	bool is_wait, has_new_callers;
};

struct profile_builder {
	struct profile *profile;
	const struct profile_needs *needs;
	label_mask chosen;
	enum time_kind time_kind;
	ARRAY(struct known_event) events;	/* by the stream's id */
	id_list frame_by_serial, dso_by_serial; /* the profile's id plus one */
	struct map functions;			/* likewise */
	/* By the profile's DSO: all its frames are from one DSO of the stream, which has no two
	 * equal locations. */
	ARRAY(bool) has_one_source;
	struct cached_labels labels[1 << LABEL_CACHE_BITS];
	/* By a sample's hash, so that a stack that has been seen costs one lookup, not one for each
	 * frame. The 64 bits are trusted: the odds of a false hit are 1 in 2^45 for each new stack.
	 */
	struct map twins;
	size_t twin_hits;
	/* Likewise by callers_hash, since most new stacks differ from an old one only in the ip. */
	struct map callers;
	size_t caller_hits, caller_misses;

	size_t pending_count, new_count; /* the latter have no twin */
	struct pending_sample pending[GROUP_SIZE];
	uint32_t depths[GROUP_SIZE], new_stacks[GROUP_SIZE];
	id_list frames; /* of the new ones' stacks */
};

static void builder_free(struct profile_builder *b)
{
	for (size_t i = 0; i < ARRAY_SIZE(b->labels); i++)
		thread_put(b->labels[i].thread);
	array_free(&b->events);
	array_free(&b->frame_by_serial);
	array_free(&b->dso_by_serial);
	array_free(&b->has_one_source);
	map_free(&b->functions);
	array_free(&b->frames);
	map_free(&b->twins);
	map_free(&b->callers);
}

static uint32_t add_schema(struct profile *profile, const struct tracepoint *tracepoint)
{
	size_t count = tracepoint ? tracepoint->field_count - tracepoint->common_count : 0;
	SCOPED_FREE struct profile_field *schema = calloc(count + 1, sizeof *schema);

	for (size_t i = 0; schema && i < count; i++) {
		const struct field *field = &tracepoint->fields[tracepoint->common_count + i];

		schema[i].name = field->name;
		schema[i].is_number = field->kind == FIELD_NUMBER && !field->is_address;
	}
	return schema ? profile_add_schema(profile, schema, count) : PROFILE_NONE;
}

/* It runs while the builder waits for its next sample. */
static bool add_events(void *context, const event_list *events, struct reel_error *err)
{
	struct profile_builder *b = context;

	while (b->events.count < events->count) {
		const struct stream_event *given = events->items[b->events.count];
		const struct profile_event event = {
			.name = given->name,
			.nth = given->nth,
			.weighs_time = given->weighs_time,
			.time_kind = b->time_kind,
			.is_selected = given->is_selected,
			.has_stacks = given->has_stacks,
			.is_tracepoint = given->attr.type == PERF_TYPE_TRACEPOINT,
			.frequency = given->attr.freq ? given->attr.sample_freq : 0,
			.type = given->attr.type,
			.config = given->attr.config,
		};
		struct known_event known = {
			.event = profile_add_event(b->profile, &event),
			.schema = b->needs->fields ? add_schema(b->profile, given->tracepoint) : 0,
		};

		if (known.event == PROFILE_NONE || known.schema == PROFILE_NONE ||
		    !array_push(&b->events, known))
			return fail_no_memory(err);
	}
	return true;
}

static void format_trace(UNUSED void *context, const struct resolved_sample *sample,
			 const struct sample_details *details, struct buffer *out)
{
	put_trace_label(out, sample, details);
}

static void format_fields(UNUSED void *context, const struct resolved_sample *sample,
			  const struct sample_details *details, struct buffer *out)
{
	const struct tracepoint *tracepoint = sample->event->tracepoint;
	const struct sample *fields = details->fields;

	if (!tracepoint || !fields->raw_size)
		return;
	for (size_t i = tracepoint->common_count; i < tracepoint->field_count; i++) {
		put_field_value(out, &tracepoint->fields[i], fields->raw, fields->raw_size);
		put_u8(out, 0);
	}
}

static uint32_t dso_id(struct profile_builder *b, const struct dso *dso)
{
	if (!array_extend(&b->dso_by_serial, (size_t)dso->serial + 1))
		return PROFILE_NONE;
	uint32_t *known = &b->dso_by_serial.items[dso->serial];

	if (*known)
		return *known - 1;
	size_t count = b->profile->dsos.count;
	uint32_t id = profile_add_dso(b->profile, &dso->info);

	if (id == PROFILE_NONE || !array_extend(&b->has_one_source, b->profile->dsos.count))
		return PROFILE_NONE;
	b->has_one_source.items[id] = id == count;
	*known = id + 1;
	return id;
}

/* A freed function's address can be reused, but not for a DSO with the same serial number. */
static uint32_t function_id(struct profile_builder *b, const struct frame *frame, uint32_t dso)
{
	union map_value *known = map_insert(
		&b->functions, hash_pair((uintptr_t)frame->function, frame->dso->serial));

	if (!known)
		return PROFILE_NONE;
	if (!known->number) {
		const struct profile_function function = {
			.name = frame->function->name,
			.start = frame->function->start,
			.dso = dso,
			.is_inlined = frame->inline_depth != 0,
		};

		known->number = profile_add_function(b->profile, &function) + 1;
	}
	return known->number - 1;
}

static NOINLINE uint32_t add_location(struct profile_builder *b, const struct frame *innermost)
{
	struct profile_frame frames[MAX_LOCATION_FRAMES];
	size_t count = innermost->inline_depth + 1;
	uint32_t dso = dso_id(b, innermost->dso);

	for (size_t i = 0; i < count; i++) {
		const struct frame *frame = &innermost[i];

		frames[i] = (struct profile_frame){
			.file = frame->file,
			.line = frame->line,
			.dso = dso,
			.function = PROFILE_NONE,
			.flags = frame->flags,
			.offset = frame->offset,
			.elf_address = frame->elf_address,
			.symbol_offset = frame->symbol_offset,
		};
		if (dso == PROFILE_NONE ||
		    !array_extend(&b->frame_by_serial, (size_t)frame->serial + 1))
			return PROFILE_NONE;
		if (frame->function &&
		    (frames[i].function = function_id(b, frame, dso)) == PROFILE_NONE)
			return PROFILE_NONE;
	}
	uint32_t first = b->has_one_source.items[dso]
				 ? profile_append_location(b->profile, frames, count)
				 : profile_add_location(b->profile, frames, count);

	for (size_t i = 0; first != PROFILE_NONE && i < count; i++)
		b->frame_by_serial.items[innermost[i].serial] = first + i + 1;
	return first;
}

/* A stack has the frames of a location in order, so a new frame is always the innermost. */
static inline uint32_t frame_id(struct profile_builder *b, const struct frame *frame)
{
	uint32_t known = frame->serial < b->frame_by_serial.count
				 ? b->frame_by_serial.items[frame->serial]
				 : 0;

	return likely(known) ? known - 1 : add_location(b, frame);
}

static bool name_process(struct profile_builder *b, const struct thread *thread)
{
	const struct profile_task task = { thread->pid, thread->tid, thread->comm,
					   thread->cmdline ? cmdline_text(thread->cmdline) : NULL };

	return !b->needs->fields || thread->pid != thread->tid || !thread->is_named ||
	       profile_add_task(b->profile, &task);
}

static bool add_lifetime(struct profile_builder *b, const struct resolved_sample *sideband)
{
	const struct record *record = sideband->record;
	struct task_record ids;

	if (!task_decode(record, &ids) || record->misc & PERF_RECORD_MISC_FORK_EXEC ||
	    !sideband->time)
		return true;
	struct profile_task task = { ids.pid, ids.tid };

	*(record->type == RECORD_FORK ? &task.start : &task.end) =
		run_merge_time(sideband->run, sideband->time);
	return profile_add_task(b->profile, &task);
}

static NOINLINE uint32_t add_labels(struct profile_builder *b, const struct resolved_sample *sample,
				    uint64_t slice)
{
	struct label labels[MAX_LABELS];
	size_t count = sample_labels(sample, b->chosen, labels);

	if (b->needs->time_quantum)
		labels[count++] =
			(struct label){ .key = b->needs->time_of_day ? LABEL_TOD : LABEL_TIME,
					.number = slice };
	return name_process(b, sample->thread)
		       ? profile_add_labels(b->profile, b->events.items[sample->event->id].event,
					    labels, count)
		       : PROFILE_NONE;
}

static NOINLINE uint64_t slice_of(const struct profile_needs *needs,
				  const struct resolved_sample *sample)
{
	uint64_t time = needs->time_of_day ? sample_wall_time(sample) : sample->time;

	return time - time % needs->time_quantum;
}

static inline uint32_t labels_of(struct profile_builder *b, const struct resolved_sample *sample)
{
	int32_t cpu = b->needs->cpu ? sample->cpu : 0;
	uint64_t slice = unlikely(b->needs->time_quantum) ? slice_of(b->needs, sample) : 0;
	/* Neighbouring slots, so that the events of one thread never collide. */
	uint64_t hash =
		(hash_pair((uintptr_t)sample->thread ^ (uintptr_t)sample->cause << 20, cpu) >> 32) +
		sample->event->id;
	struct cached_labels *slot = &b->labels[hash % ARRAY_SIZE(b->labels)];

	if (likely(slot->thread == sample->thread && slot->event == sample->event &&
		   slot->cpu == cpu && slot->cause == sample->cause && slot->slice == slice &&
		   !b->needs->trace))
		return slot->labels;
	thread_put(slot->thread);
	*slot = (struct cached_labels){
		.thread = thread_get((struct thread *)sample->thread),
		.event = sample->event,
		.cpu = cpu,
		.cause = sample->cause,
		.slice = slice,
		.labels = add_labels(b, sample, slice),
	};
	return slot->labels;
}

static bool remember(struct map *cache, size_t limit, uint64_t hash, uint32_t id)
{
	if (cache->count >= limit)
		return true;
	union map_value *slot = map_insert(cache, hash);

	if (slot)
		slot->number = id;
	return slot;
}

/* Where nearly all stacks are new, a large map is only one more cache miss for each. */
static size_t twin_limit(const struct profile_builder *b)
{
	return MIN(MIN_CACHED_ROWS + b->twin_hits, MAX_CACHED_ROWS);
}

/* `stack` is for a sample with no twin. */
static bool add_to_row(struct profile_builder *b, struct pending_sample *pending, uint32_t stack)
{
	struct profile_row row = {
		.stack = stack,
		.leaf = pending->leaf,
		.labels = pending->labels,
		.amount = { .weight = pending->sample.weight, .samples = pending->count },
	};

	/* A wait is measured, not sampled. */
	row.variance = pending->is_wait ? 0 : sampling_variance(row.amount);
	if (pending->twin == PROFILE_NONE)
		return (pending->sample.row = profile_add_row(b->profile, &row)) != PROFILE_NONE &&
		       remember(&b->twins, twin_limit(b), pending->hash, pending->sample.row) &&
		       (!pending->has_new_callers ||
			remember(&b->callers, MAX_CACHED_CALLERS, pending->callers_hash,
				 b->profile->stacks.nodes.items[stack].caller));
	const struct profile_row *twin = &b->profile->rows.items[pending->twin];

	if (likely(twin->labels == row.labels)) {
		profile_add_to_row(b->profile, pending->sample.row = pending->twin, row.amount,
				   row.variance);
		return true;
	}
	row.stack = twin->stack;
	row.leaf = twin->leaf;
	return (pending->sample.row = profile_add_row(b->profile, &row)) != PROFILE_NONE;
}

static bool add_pending(struct profile_builder *b)
{
	struct profile *profile = b->profile;
	uint32_t stacks[GROUP_SIZE];

	if (!stack_table_add_many(&profile->stacks, b->frames.items, b->depths, b->new_count,
				  b->new_stacks))
		return false;
	for (size_t i = 0, taken = 0; i < b->pending_count; i++) {
		stacks[i] =
			b->pending[i].twin == PROFILE_NONE ? b->new_stacks[taken++] : STACK_NONE;
		if (stacks[i] != STACK_NONE)
			profile_prefetch_row(profile, stacks[i], b->pending[i].labels);
	}
	for (size_t i = 0; i < b->pending_count; i++)
		if (!add_to_row(b, &b->pending[i], stacks[i]) ||
		    (b->needs->timeline && !array_push(&profile->samples, b->pending[i].sample)))
			return false;
	b->pending_count = b->new_count = b->frames.count = 0;
	return true;
}

static bool add_new_stack(struct profile_builder *b, const struct resolved_sample *sample,
			  struct pending_sample *pending)
{
	const struct stack *stack = &sample->stack;

	__builtin_prefetch(stack->frames);
	if (sample->later_depth)
		__builtin_prefetch(sample->later_frames + 128);
	for (size_t i = 0; i < MIN(sample->later_depth, PREFETCHED_FRAMES); i++)
		__builtin_prefetch(sample->later_frames[i]);
	/* Where nearly all callers are new, a lookup is only one more cache miss. */
	bool looks = b->caller_misses < MAX_CACHED_CALLERS / 4 + 4 * b->caller_hits;
	const union map_value *callers = looks ? map_find(&b->callers, sample->callers_hash) : NULL;
	size_t depth = callers ? 1 : stack->depth;

	if (!array_reserve(&b->frames, b->frames.count + depth))
		return false;
	uint32_t *ids = b->frames.items + b->frames.count;

	for (size_t i = 0; i < depth; i++)
		if ((ids[i] = frame_id(b, stack->frames[i])) == PROFILE_NONE)
			return false;
	b->frames.count += depth;
	b->new_stacks[b->new_count] = callers ? callers->number : STACK_ROOT;
	b->depths[b->new_count++] = depth;
	pending->callers_hash = sample->callers_hash;
	pending->has_new_callers = looks && !callers;
	++*(callers ? &b->caller_hits : &b->caller_misses);
	return (pending->leaf = frame_id(b, stack->leaf)) != PROFILE_NONE;
}

static bool add_shown(struct profile_builder *b, const struct resolved_sample *sample)
{
	struct pending_sample *pending = &b->pending[b->pending_count];

	map_prefetch(&b->twins, sample->later_hash);
	map_prefetch(&b->callers, sample->later_callers_hash);
	const union map_value *twin = map_find(&b->twins, sample->hash);

	*pending = (struct pending_sample){
		.sample = { .time = b->needs->timeline ? run_merge_time(sample->run, sample->time)
						       : 0,
			    .weight = sample->weight,
			    .fields = PROFILE_NONE },
		.hash = sample->hash,
		.count = sample->count,
		.labels = labels_of(b, sample),
		.twin = twin ? twin->number : PROFILE_NONE,
		.is_wait = sample->state != THREAD_RUNNING,
	};
	if (twin) {
		b->twin_hits++;
		__builtin_prefetch(&b->profile->rows.items[twin->number].labels, 1);
		__builtin_prefetch(&b->profile->rows.items[twin->number].variance, 1);
	} else if (!add_new_stack(b, sample, pending)) {
		return false;
	}
	if (b->needs->fields && sample->event->attr.type == PERF_TYPE_TRACEPOINT &&
	    (pending->sample.fields =
		     profile_add_fields(b->profile, b->events.items[sample->event->id].schema,
					sample->text.data, sample->text.size)) == PROFILE_NONE)
		return false;
	return pending->labels != PROFILE_NONE &&
	       (++b->pending_count < GROUP_SIZE || add_pending(b));
}

static bool add_sample(struct profile_builder *b, const struct resolved_sample *sample)
{
	uint32_t type = sample->record->type;

	if (likely(sample->kind == SAMPLE_SHOWN))
		return add_shown(b, sample);
	/* A process's main thread may have no samples. */
	if (sample->kind == SAMPLE_SIDEBAND)
		return type == RECORD_FORK || type == RECORD_EXIT
			       ? name_process(b, sample->thread) && add_lifetime(b, sample)
			       : type != RECORD_COMM || name_process(b, sample->thread);
	amount_add(&b->profile->events.items[b->events.items[sample->event->id].event].hidden,
		   (struct amount){ .weight = sample->weight, .samples = sample->count });
	return true;
}

static label_mask choose_labels(const struct profile_needs *needs)
{
	label_mask mask = label_mask_of(LABEL_COMM);

	mask |= needs->comm_only ? 0 : label_mask_of(LABEL_PID) | label_mask_of(LABEL_TID);
	mask |= needs->cpu ? label_mask_of(LABEL_CPU) : 0;
	mask |= needs->state ? label_mask_of(LABEL_STATE) : 0;
	mask |= needs->causes ? label_mask_of(LABEL_REASON) | label_mask_of(LABEL_WAKER) : 0;
	mask |= needs->trace ? label_mask_of(LABEL_TRACE) : 0;
	mask |= needs->place ? place_labels() : 0;
	for (const char *const *key = needs->keys; key && *key; key++)
		mask |= label_mask_of(*key);
	return mask;
}

bool profile_build(struct profile *profile, struct analysis *analysis, const part_list *parts,
		   unsigned workers, const struct profile_needs *needs, struct reel_error *err)
{
	SCOPED(builder_free)
	struct profile_builder b = { .profile = profile,
				     .needs = needs,
				     .chosen = choose_labels(needs),
				     .time_kind = analysis->options.time_kind };
	const struct sample_needs samples = {
		.frames = needs->leaf_only ? FRAMES_LEAF : FRAMES_STACK,
		.unresolved = UNRESOLVED_EACH,
		.unnamed_functions = true,
		.labels = b.chosen,
		.sideband = needs->fields,
		.hidden = true,
		.sums_leaves = needs->leaf_only && !needs->cpu && !needs->trace &&
			       !needs->time_quantum && !needs->timeline && b.time_kind == TIME_CPU,
		.hash = needs->comm_only ? HASH_STACK : HASH_STACK_AND_TID,
		.formatter.context = &b,
		.formatter.events_changed = add_events,
		.formatter.sample = needs->trace    ? format_trace
				    : needs->fields ? format_fields
						    : NULL,
	};

	assert(!needs->trace || !needs->fields);
	SCOPED(sample_stream_cleanup)
	struct sample_stream *stream =
		sample_stream_open_parts(analysis, parts, workers, &samples, err);

	if (!stream)
		return false;
	for (const struct resolved_sample *sample; (sample = sample_stream_next(stream));)
		if (!add_sample(&b, sample))
			return fail_no_memory(err);
	return sample_stream_finish(stream, err) && (add_pending(&b) || fail_no_memory(err));
}
