/* A batch of entries, the references that keep them valid, and what a worker makes of them. */
#pragma once

#include "analysis/resolver.h"

/* A batch and its text should stay in a core's own cache, yet passing the turn on costs as much as
 * some dozens of samples. Where memory is bounded a batch is smaller, since its text may be several
 * times its size. */
enum { BATCH_ITEMS = 2048, BATCH_ENTRIES = 1024 };
enum { BATCH_RECORD_BYTES = 512 * KIB, BATCH_COPIED_BYTES = 128 * KIB };

enum { BATCH_PREFETCH = 12 }; /* items ahead */

/* A record, or a wait. Many samples can share an entry, which holds one of them at a time. */
struct batch_item {
	const uint8_t *bytes;
	uint64_t time;
	uint16_t size, min_bulk;
	uint16_t entry;
	bool shares_entry; /* else only `entry` counts */
};

/* What a worker made of an item. */
struct item_result {
	uint64_t weight, hash, callers_hash;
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

	size_t count, entry_count;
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
	struct batch_item items[BATCH_ITEMS];
	struct item_result results[BATCH_ITEMS];
	_Alignas(16) uint8_t scratch[]; /* the formatter's */
};

bool batch_add_ref(struct batch *batch, enum ref_kind kind, void *object);
const uint8_t *batch_copy_record(struct batch *batch, const struct record *record);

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

/* Returns where the record's bytes are kept, or NULL when memory runs out. */
static inline const uint8_t *batch_keep_record(struct batch *batch, const struct record *record,
					       bool copies)
{
	return copies					    ? batch_copy_record(batch, record)
	       : batch_ref(batch, REF_BLOCK, record->block) ? record->bytes
							    : NULL;
}

/* Adds a copy of the entry, with references to all that it points to, or with a copy of its record.
 * False when memory runs out. */
bool batch_add(struct batch *batch, const struct entry *given, bool copies_record);

/* Adds a sample that shares the entry of an earlier one. */
static inline bool batch_add_like(struct batch *batch, const struct batch_item *first,
				  const struct record *sample, bool copies_record)
{
	const uint8_t *bytes = batch_keep_record(batch, sample, copies_record);

	batch->items[batch->count] =
		(struct batch_item){ bytes, sample->time, sample->size, .entry = first->entry,
				     .shares_entry = true };
	batch->count += bytes != NULL;
	batch->bulk += MAX(sample->size, first->min_bulk);
	return bytes;
}

/* The item's entry, which is valid until the next call. */
static inline const struct entry *batch_entry_at(struct batch *batch, size_t index)
{
	const struct batch_item *item = &batch->items[index];
	struct entry *entry = &batch->entries[item->entry];

	if (likely(item->shares_entry)) {
		entry->record.bytes = item->bytes;
		entry->record.size = item->size;
		entry->record.time = entry->time = item->time;
	}
	return entry;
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

/* Afterwards. The sample is valid until the next call. */
static inline void batch_sample_at(struct batch *batch, size_t index,
				   struct resolved_sample *sample)
{
	const struct entry *entry = batch_entry_at(batch, index);
	const struct item_result *result = &batch->results[index];
	uint32_t first_frame = index ? result[-1].frames_end : 0;
	uint32_t text_start = index ? result[-1].text_end : 0;
	size_t later = MIN(index + BATCH_PREFETCH, batch->count - 1);

	/* Another core may have written these. */
	__builtin_prefetch(&batch->items[index] + 2 * BATCH_PREFETCH);
	__builtin_prefetch(result + 2 * BATCH_PREFETCH);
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
	sample->callers_hash = result->callers_hash;
	sample->later_hash = batch->results[later].hash;
	sample->later_callers_hash = batch->results[later].callers_hash;
	uint32_t later_first = batch->results[later - !!later].frames_end;

	sample->later_depth = batch->results[later].frames_end - later_first;
	sample->later_frames = sample->later_depth ? batch->frames.items + later_first : NULL;
	sample->text = (struct cursor){ 0 };
	if (result->text_end > text_start)
		sample->text = cursor_over(batch->text.data + text_start,
					   result->text_end - text_start, false);
}
