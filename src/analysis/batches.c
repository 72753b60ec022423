#include "analysis/batches.h"

#include "analysis/numbering.h"
#include "base/pipeline.h"

/* A batch and its text should stay in a core's own cache. */
enum { BATCH_ENTRIES = 1024, BATCH_RECORD_BYTES = 512 * KIB, LOOKAHEAD = 8 };
/* Where memory is bounded, a batch is smaller, since its text may be several times its size. */
enum { BATCH_COPIED_BYTES = 128 * KIB };

enum fate { FATE_SHOWN, FATE_HIDDEN, FATE_SKIPPED };

/* What a worker made of an entry. */
struct result {
	uint64_t weight, hash;
	const struct frame *leaf;
	uint32_t first_frame, depth; /* in the batch's frames */
	int32_t cpu;
	uint8_t fate, end;
	bool lacks_callers;
};

enum hold_kind { HOLD_BLOCK, HOLD_THREAD, HOLD_MAPS };

struct hold {
	void *object;
	enum hold_kind kind;
};

struct batch {
	size_t count, record_bytes, bulk;
	bool is_early; /* it is worked on beside the very first */
	ARRAY(struct hold) holds;
	void *recent_holds[128][2]; /* by hash, to hold most things just once */
	struct arena deferred;	    /* copies of those records */
	const struct record *last_deferred;
	ARRAY(const struct frame *) frames;
	struct buffer copies, text;
	struct entry entries[BATCH_ENTRIES];
	struct result results[BATCH_ENTRIES];
	_Alignas(16) uint8_t scratch[];
};

struct batches {
	struct batches_options options;
	struct pipeline *pipeline;
	ARRAY(struct resolver *) resolvers; /* the workers', and last the deliverer's */
	/* One more than can be in the pipeline, so the next in turn is always free. */
	ARRAY(struct batch *) ring;
	struct batch *gathering;
	size_t turn;
	struct numbering numbering;
};

/* The reader has dropped any sample that would not decode. */
static void decode(const struct record *record, struct sample *fields)
{
	if (likely(record->type == RECORD_SAMPLE)
		    ? !sample_decode(record, fields)
		    : !record->event || !sample_id_decode(record, fields))
		*fields = (struct sample){ .pid = -1, .tid = -1, .cpu = -1 };
}

static struct resolved_sample sample_of(const struct entry *entry, const struct result *result,
					const struct stack *stack, struct resolver *resolver)
{
	return (struct resolved_sample){
		.event = entry->event,
		.thread = entry->thread,
		.cpu = result->cpu,
		.time = entry->time,
		.weight = result->weight,
		.state = entry->state,
		.stack = stack,
		.record = &entry->record,
		.resolver = resolver,
	};
}

static struct sideband_event record_of(const struct entry *entry, const struct result *result)
{
	return (struct sideband_event){ &entry->record, entry->event, entry->thread, result->cpu };
}

static bool keep_frames(struct batch *batch, const struct stack *stack, struct result *result)
{
	if (!array_reserve(&batch->frames, batch->frames.count + stack->depth))
		return false;
	memcpy(batch->frames.items + batch->frames.count, stack->frames,
	       stack->depth * sizeof *stack->frames);
	result->first_frame = batch->frames.count;
	result->depth = stack->depth;
	result->leaf = stack->leaf;
	result->hash = stack_hash(stack);
	batch->frames.count += stack->depth;
	return true;
}

static bool wants_stack(const struct profile_sink *sink, const struct stream_event *event)
{
	return sink->add || !(sink->no_symbols || (sink->needs_no_frames &&
						   sink->needs_no_frames(sink->context, event)));
}

static bool work_on_sample(const struct batches_options *o, struct resolver *resolver,
			   struct batch *batch, size_t index, const struct sample *fields)
{
	const struct profile_sink *sink = o->sink;
	const struct entry *entry = &batch->entries[index];
	struct result *result = &batch->results[index];
	const uint64_t *addresses = NULL;
	const struct frame *leaf = NULL;
	struct stack stack;

	result->weight = entry->weight ?: fields->period;
	result->fate = FATE_HIDDEN;
	result->end = STACK_COMPLETE;
	result->lacks_callers = false;
	if (o->filter->looks_at_threads && !filter_takes_thread(o->filter, entry->thread))
		return true;
	bool has_stack = wants_stack(sink, entry->event);

	resolver_enter(resolver, entry);
	if (has_stack || o->filter->looks_at_leaves)
		leaf = resolver_leaf(resolver, fields);
	if (o->filter->looks_at_leaves && !filter_takes_leaf(o->filter, leaf))
		return true;
	if (has_stack) {
		resolver_stack(resolver, fields, leaf, &stack, &addresses);
		result->end = stack.end;
		result->lacks_callers = resolver_lacks_callers(resolver);
		if (sink->add && !keep_frames(batch, &stack, result))
			return false;
	}
	result->fate = FATE_SHOWN;
	if (sink->format) {
		struct resolved_sample sample =
			sample_of(entry, result, has_stack ? &stack : NULL, resolver);

		sample.fields = fields;
		sample.addresses = addresses;
		sample.scratch = batch->scratch;
		sink->format(sink->context, &sample, &batch->text);
	}
	return true;
}

static void work_on_record(const struct batches_options *o, struct batch *batch, size_t index)
{
	const struct entry *entry = &batch->entries[index];
	struct result *result = &batch->results[index];
	struct sideband_event record = record_of(entry, result);

	result->fate = FATE_SHOWN;
	if (o->sink->format_record)
		o->sink->format_record(o->sink->context, &record, &batch->text);
}

/* Another core read it in, and ordering has shuffled it, so the hardware cannot guess. */
static void prefetch_record(const struct record *record)
{
	__builtin_prefetch(record->bytes);
	__builtin_prefetch(record->bytes + MIN(record->size, 256) / 3);
	__builtin_prefetch(record->bytes + MIN(record->size, 256) * 2 / 3);
	__builtin_prefetch(record->bytes + MIN(record->size, 256) - 1);
}

/* The first batch's worker is reading the kernel's symbols, which every batch will wait for. This
 * gets the programs' binaries read meanwhile. */
static void symbolize_user_leaves(const struct batches_options *o, struct resolver *resolver,
				  const struct batch *batch)
{
	struct sample fields;

	for (const struct entry *entry = batch->entries; entry < batch->entries + batch->count;
	     entry++) {
		uint16_t mode = entry->record.misc & PERF_RECORD_MISC_CPUMODE_MASK;

		if (!entry->is_sample || mode != PERF_RECORD_MISC_USER ||
		    !wants_stack(o->sink, entry->event))
			continue;
		decode(&entry->record, &fields);
		resolver_enter(resolver, entry);
		if (filter_takes_cpu(o->filter, fields.cpu))
			resolver_leaf(resolver, &fields);
	}
}

static bool work(void *context, unsigned worker, void *job, struct reel_error *err)
{
	const struct batches *batches = context;
	const struct batches_options *o = &batches->options;
	struct resolver *resolver = batches->resolvers.items[worker];
	struct batch *batch = job;
	struct sample fields;

	resolver_forget_maps(resolver);
	/* A binary that only hidden threads run need not be read. */
	if (unlikely(batch->is_early) && !o->filter->looks_at_threads)
		symbolize_user_leaves(o, resolver, batch);
	memset(batch->scratch, 0, o->sink->scratch_size);
	for (size_t i = 0; i < batch->count; i++) {
		const struct entry *entry = &batch->entries[i];
		struct result *result = &batch->results[i];

		if (i + LOOKAHEAD < batch->count)
			prefetch_record(&entry[LOOKAHEAD].record);
		decode(&entry->record, &fields);
		if (unlikely(entry->counter))
			fields.id = read_value_at(&entry->record.event->attr, &fields.read_values,
						  entry->counter - 1)
					    .id;
		result->fate = FATE_SKIPPED;
		result->cpu = fields.cpu;
		if (!filter_takes_cpu(o->filter, fields.cpu))
			continue;
		if (!entry->is_sample)
			work_on_record(o, batch, i);
		else if (!work_on_sample(o, resolver, batch, i, &fields))
			return fail_no_memory(err);
	}
	return resolver_check(resolver, err) && buffer_check(&batch->text, err);
}

static void count_sample(const struct batches_options *o, const struct entry *entry,
			 const struct result *result)
{
	struct analysis_totals *totals = o->totals;

	if (likely(result->fate == FATE_SHOWN)) {
		entry->event->samples++;
		entry->event->weight += result->weight;
		totals->stacks_by_end[result->end]++;
		totals->stacks_without_callers += result->lacks_callers;
		totals->first_time =
			totals->samples++ ? MIN(totals->first_time, entry->time) : entry->time;
		totals->last_time = MAX(totals->last_time, entry->time);
	} else if (result->fate == FATE_HIDDEN) {
		entry->event->hidden_samples++;
		entry->event->hidden_weight += result->weight;
	}
}

static bool add_sample(struct batches *batches, const struct batch *batch, size_t index,
		       struct reel_error *err)
{
	const struct profile_sink *sink = batches->options.sink;
	const struct entry *entry = &batch->entries[index];
	const struct result *result = &batch->results[index];
	struct resolver *resolver = batches->resolvers.items[batches->resolvers.count - 1];
	struct stack found = {
		.depth = result->depth,
		.frames = batch->frames.items + result->first_frame,
		.leaf = result->leaf,
		.end = result->end,
	};
	const struct stack *stack = numbering_stack(&batches->numbering, &found, result->hash);
	struct resolved_sample sample = sample_of(entry, result, stack, resolver);
	struct sample fields;

	sample.thread_id = numbering_thread(&batches->numbering, entry->thread);
	if (!stack || sample.thread_id == INTERN_NONE)
		return fail_no_memory(err);
	sample.thread = batches->numbering.threads.items[sample.thread_id];
	if (sink->with_fields) {
		decode(&entry->record, &fields);
		sample.fields = &fields;
		resolver_forget_maps(resolver);
		resolver_enter(resolver, entry);
	}
	return sink->add(sink->context, &sample, err);
}

static bool deliver(void *context, void *job, struct reel_error *err)
{
	struct batches *batches = context;
	const struct profile_sink *sink = batches->options.sink;
	const struct batch *batch = job;

	for (size_t i = 0; i < batch->count; i++) {
		const struct entry *entry = &batch->entries[i];
		const struct result *result = &batch->results[i];

		if (entry->is_sample)
			count_sample(&batches->options, entry, result);
		if (result->fate != FATE_SHOWN)
			continue;
		if (entry->is_sample && sink->add) {
			if (i + LOOKAHEAD < batch->count)
				numbering_expect(&batches->numbering, result[LOOKAHEAD / 2].hash,
						 result[LOOKAHEAD].hash);
			if (!add_sample(batches, batch, i, err))
				return false;
		} else if (!entry->is_sample && sink->add_record) {
			struct sideband_event record = record_of(entry, result);

			if (!sink->add_record(sink->context, &record, err))
				return false;
		}
	}
	return !batch->text.size || !sink->write ||
	       sink->write(sink->context, batch->text.data, batch->text.size, err);
}

static bool work_and_deliver(void *context, void *job, struct reel_error *err)
{
	return work(context, 0, job, err) && deliver(context, job, err);
}

static void empty_batch(UNUSED void *context, void *job)
{
	struct batch *batch = job;

	array_for (hold, &batch->holds)
		if (hold->kind == HOLD_BLOCK)
			block_put(hold->object);
		else if (hold->kind == HOLD_THREAD)
			thread_put(hold->object);
		else
			address_space_put(hold->object);
	memset(batch->recent_holds, 0, sizeof batch->recent_holds);
	arena_free(&batch->deferred);
	batch->last_deferred = NULL;
	batch->holds.count = batch->frames.count = batch->text.size = 0;
	batch->count = batch->record_bytes = batch->bulk = 0;
}

static bool hold_anew(struct batch *batch, enum hold_kind kind, void *object)
{
	if (!array_push(&batch->holds, (struct hold){ object, kind }))
		return false;
	if (kind == HOLD_BLOCK)
		block_get(object);
	else if (kind == HOLD_THREAD)
		thread_get(object);
	else
		address_space_get(object);
	return true;
}

/* With one place for each hash, two objects that every sample needs would at times take turns. */
static inline bool hold(struct batch *batch, enum hold_kind kind, void *object)
{
	void **recent = batch->recent_holds[(uintptr_t)object * 0x9e3779b97f4a7c15 >> 57];

	if (likely(recent[0] == object) || recent[1] == object || !object)
		return true;
	recent[1] = recent[0];
	recent[0] = object;
	return hold_anew(batch, kind, object);
}

static bool hold_deferred(struct batch *batch, struct entry *entry)
{
	const struct record *chain = entry->deferred;

	if (!batch->last_deferred || batch->last_deferred->bytes != chain->bytes)
		batch->last_deferred = arena_copy(&batch->deferred, chain, sizeof *chain);
	entry->deferred = batch->last_deferred;
	return entry->deferred && hold(batch, HOLD_BLOCK, chain->block);
}

/* A batch's room is reserved whole, so that earlier copies never move. */
static bool copy_record(struct batch *batch, struct record *record)
{
	uint8_t *room = buffer_room(&batch->copies, BATCH_COPIED_BYTES + RECORD_MAX_SIZE);

	if (!room)
		return false;
	record->bytes = memcpy(room + batch->record_bytes, record->bytes, record->size);
	record->block = NULL;
	record->payload_size = 0;
	return true;
}

struct entry *batches_next(struct batches *batches)
{
	return &batches->gathering->entries[batches->gathering->count];
}

/* A tracepoint's text may have every field of its format, however few the sample holds. */
static inline size_t bulk_of(const struct entry *entry)
{
	const struct tracepoint *tracepoint = entry->is_sample ? entry->event->tracepoint : NULL;

	return tracepoint ? MAX(entry->record.size, tracepoint->declared_size) : entry->record.size;
}

bool batches_take(void *context, const struct entry *entry, struct reel_error *err)
{
	struct batches *batches = context;
	struct batch *batch = batches->gathering;

	if (unlikely(entry != &batch->entries[batch->count]))
		batch->entries[batch->count] = *entry;
	bool is_kept = batches->options.copies_records && entry->record.size <= RECORD_MAX_SIZE
			       ? copy_record(batch, &batch->entries[batch->count].record)
			       : hold(batch, HOLD_BLOCK, entry->record.block);

	if (!is_kept || !hold(batch, HOLD_THREAD, entry->thread) ||
	    !hold(batch, HOLD_MAPS, entry->maps) || !hold(batch, HOLD_MAPS, entry->kernel) ||
	    (unlikely(entry->deferred) && !hold_deferred(batch, &batch->entries[batch->count])))
		return fail_no_memory(err);
	batch->record_bytes += entry->record.size;
	batch->bulk += bulk_of(entry);
	size_t max_bytes =
		batches->options.copies_records ? BATCH_COPIED_BYTES : BATCH_RECORD_BYTES;

	return (++batch->count < BATCH_ENTRIES && batch->bulk < max_bytes) ||
	       batches_flush(batches, err);
}

bool batches_flush(struct batches *batches, struct reel_error *err)
{
	struct batch *full = batches->gathering;

	if (!full->count)
		return true;
	full->is_early = batches->turn && batches->turn < batches->options.workers;
	batches->gathering = batches->ring.items[++batches->turn % batches->ring.count];
	return pipeline_submit(batches->pipeline, full, err);
}

bool batches_drain(struct batches *batches, struct reel_error *err)
{
	return batches_flush(batches, err) && pipeline_drain(batches->pipeline, err);
}

static bool add_parts(struct batches *batches, size_t resolvers, size_t ring_size,
		      struct reel_error *err)
{
	if (!array_extend(&batches->resolvers, resolvers) ||
	    !array_extend(&batches->ring, ring_size))
		return fail_no_memory(err);
	array_for (resolver, &batches->resolvers)
		if (!(*resolver = resolver_new(batches->options.naming, err)))
			return false;
	array_for (batch, &batches->ring)
		if (!(*batch = allocate(1, sizeof **batch + batches->options.sink->scratch_size,
					err)))
			return false;
	batches->gathering = batches->ring.items[0];
	return true;
}

struct batches *batches_start(const struct batches_options *options, struct reel_error *err)
{
	struct batches *batches = NEW(struct batches, err);
	struct pipeline_options stages = {
		.workers = options->workers,
		.depth = options->workers * 3 + 2,
		.spares_submitter = true,
		.context = batches,
		.work = work,
		.deliver = deliver,
		.release = empty_batch,
	};

	if (!batches)
		return NULL;
	batches->options = *options;
	/* With nothing to name, a batch is less work than moving it to a third thread's cache. */
	if (options->sink->no_symbols && options->workers <= 2) {
		stages.work = NULL;
		stages.deliver = work_and_deliver;
	}
	if (add_parts(batches, MAX(options->workers, 1) + 1,
		      options->workers ? stages.depth + 1 : 1, err) &&
	    (batches->pipeline = pipeline_start(&stages, err)))
		return batches;
	batches_free(batches);
	return NULL;
}

void batches_stop(struct batches *batches)
{
	pipeline_free(MOVE(batches->pipeline));
	if (batches->gathering)
		empty_batch(NULL, batches->gathering);
}

void batches_free(struct batches *batches)
{
	if (!batches)
		return;
	batches_stop(batches);
	array_for (resolver, &batches->resolvers)
		resolver_free(*resolver);
	array_for (slot, &batches->ring) {
		struct batch *batch = *slot;

		if (!batch)
			break;
		array_free(&batch->holds);
		array_free(&batch->frames);
		buffer_free(&batch->copies);
		buffer_free(&batch->text);
		free(batch);
	}
	array_free(&batches->resolvers);
	array_free(&batches->ring);
	numbering_free(&batches->numbering);
	free(batches);
}
