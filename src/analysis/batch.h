/* A batch of entries, the references that keep them valid, and what a worker makes of them. */
#pragma once

#include "analysis/resolver.h"

/* A batch and its text should stay in a core's own cache. Where memory is bounded a batch is
 * smaller, since its text may be several times its size. */
enum { BATCH_ENTRIES = 512, BATCH_RECORD_BYTES = 512 * KIB, BATCH_COPIED_BYTES = 128 * KIB };

enum { BATCH_PREFETCH = 12 }; /* entries ahead */

/* What a worker made of an entry. */
struct entry_result {
	uint64_t weight, hash;
	const struct frame *leaf;
	uint32_t frames_end,
		text_end; /* in the batch's; they start at the previous result's ends */
	int32_t cpu;
	uint8_t kind; /* enum sample_kind */
	uint8_t end;  /* enum stack_end */
};

enum ref_kind { REF_BLOCK, REF_THREAD, REF_MAPS, REF_WAKER, REF_SCOPE };

struct batch_ref {
	void *object;
	enum ref_kind kind;
};

/* Zeroed means empty. */
struct batch {
	struct batch *next;
	const struct batch_worker *owner; /* the last to start filling it */
	bool is_resolved;

	size_t count;
	size_t copied_bytes;
	size_t bulk;   /* about the bytes that it will make the worker read or write */
	bool is_early; /* it is worked on beside the very first */
	ARRAY(struct batch_ref) refs;
	void *recent_refs[128][2]; /* by hash, so that most objects are referenced just once */
	struct buffer copies;	   /* of records */
	struct arena deferred;	   /* copies of their struct record */
	const struct record *last_deferred;

	ARRAY(const struct frame *) frames;
	struct buffer text;
	struct analysis_stats stats; /* only those of the samples */

	struct entry entries[BATCH_ENTRIES];
	struct entry_result results[BATCH_ENTRIES];
	_Alignas(16) uint8_t scratch[]; /* the formatter's */
};

bool batch_add_ref(struct batch *batch, enum ref_kind kind, void *object);
bool batch_keep_deferred(struct batch *batch, struct entry *entry);
bool batch_copy_record(struct batch *batch, struct record *record);

/* Two-way set-associative: direct mapping thrashes on two hot objects. */
static inline bool batch_ref(struct batch *batch, enum ref_kind kind, void *object)
{
	void **recent = batch->recent_refs[(uintptr_t)object * 0x9e3779b97f4a7c15 >> 57];

	if (likely(recent[0] == object) || recent[1] == object || !object)
		return true;
	recent[1] = recent[0];
	recent[0] = object;
	return batch_add_ref(batch, kind, object);
}

/* Adds a copy of the entry, with references to all that it points to, or with a copy of its record.
 * False when memory runs out. */
static inline bool batch_add(struct batch *batch, const struct entry *given, bool copies_record)
{
	struct entry *entry = &batch->entries[batch->count];
	/* A tracepoint's text may have every field of its format, however few the sample has. */
	const struct tracepoint *tracepoint = given->is_sample ? given->event->tracepoint : NULL;

	if (unlikely(entry != given))
		*entry = *given;
	/* A kept entry's block also has its event, and so is never copied. */
	bool has_record = copies_record && entry->record.size <= RECORD_MAX_SIZE && !entry->is_kept
				  ? batch_copy_record(batch, &entry->record)
				  : batch_ref(batch, REF_BLOCK, entry->record.block);

	if (!has_record ||
	    ((!batch->count || entry[-1].scope != entry->scope) &&
	     !batch_ref(batch, REF_SCOPE, entry->scope)) ||
	    !batch_ref(batch, REF_THREAD, entry->thread) ||
	    !batch_ref(batch, REF_MAPS, entry->maps) ||
	    !batch_ref(batch, REF_MAPS, entry->kernel) ||
	    (unlikely(entry->waker) && !batch_add_ref(batch, REF_WAKER, entry->waker)) ||
	    (unlikely(entry->deferred) && !batch_keep_deferred(batch, entry)))
		return false;
	batch->bulk += tracepoint ? MAX(entry->record.size, tracepoint->declared_size)
				  : entry->record.size;
	batch->count++;
	return true;
}

/* Empties a batch that has no references. */
void batch_start(struct batch *batch);
/* Drops its references. It writes little else, since the batch may be in another core's cache. */
void batch_clear(struct batch *batch);
/* Accepts NULL. */
void batch_free(struct batch *batch);

/* Decodes, filters, unwinds, symbolizes and formats its entries. */
bool batch_resolve(struct batch *batch, const struct symbolizer_context *context,
		   struct resolver *resolver, struct reel_error *err);

/* Field by field, because GCC clears a struct of this size with a slow `rep stos`. */
static inline void sample_from_entry(struct resolved_sample *sample, const struct entry *entry)
{
	sample->state = entry->state;
	sample->cause = entry->cause;
	sample->event = entry->event;
	sample->thread = entry->thread;
	sample->run = entry->scope->run;
	sample->recording = &entry->scope->labels;
	sample->wall_clock = &entry->scope->wall_clock;
	sample->record = &entry->record;
	sample->time = entry->time;
	sample->count = entry->repeats + 1;
}

/* Afterwards. The sample is valid until the batch is cleared. */
static inline void batch_sample_at(const struct batch *batch, size_t index,
				   struct resolved_sample *sample)
{
	const struct entry *entry = &batch->entries[index];
	const struct entry_result *result = &batch->results[index];
	uint32_t first_frame = index ? result[-1].frames_end : 0;
	uint32_t text_start = index ? result[-1].text_end : 0;
	size_t later = MIN(index + BATCH_PREFETCH, batch->count - 1);

	/* Other cores wrote these. */
	__builtin_prefetch(&batch->entries[later].thread);
	__builtin_prefetch(&batch->entries[later].time);
	__builtin_prefetch(&batch->results[MIN(later + BATCH_PREFETCH, batch->count - 1)]);
	sample_from_entry(sample, entry);
	sample->kind = result->kind;
	sample->weight = result->weight;
	sample->cpu = result->cpu;
	sample->stack = (struct stack){
		.depth = result->frames_end - first_frame,
		.end = result->end,
		.frames = result->leaf ? batch->frames.items + first_frame : NULL,
		.leaf = result->leaf,
	};
	sample->hash = result->hash;
	sample->later_hash = batch->results[later].hash;
	sample->text = (struct cursor){ 0 };
	if (result->text_end > text_start)
		sample->text = cursor_over(batch->text.data + text_start,
					   result->text_end - text_start, false);
}
