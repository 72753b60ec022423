#include "analysis/batch.h"

bool batch_add_ref(struct batch *batch, enum ref_kind kind, void *object)
{
	if (!array_push(&batch->refs, (struct batch_ref){ .object = object, .kind = kind }))
		return false;
	switch (kind) {
	case REF_BLOCK:
		return block_get(object);
	case REF_THREAD:
		return thread_get(object);
	case REF_MAPS:
		return address_space_get(object);
	case REF_WAKER:
		return waker_get(object);
	default:
		return scope_get(object);
	}
}

static void drop_ref(const struct batch_ref *ref)
{
	switch (ref->kind) {
	case REF_BLOCK:
		return block_put(ref->object);
	case REF_THREAD:
		return thread_put(ref->object);
	case REF_MAPS:
		return address_space_put(ref->object);
	case REF_WAKER:
		return waker_put(ref->object);
	default:
		return scope_put(ref->object);
	}
}

static bool keep_deferred(struct batch *batch, struct entry *entry)
{
	const struct record *chain = entry->deferred;

	if (!batch->last_deferred || batch->last_deferred->bytes != chain->bytes)
		batch->last_deferred = arena_copy(&batch->deferred, chain, sizeof *chain);
	entry->deferred = batch->last_deferred;
	return entry->deferred && batch_ref(batch, REF_BLOCK, chain->block);
}

/* All the room is reserved at once, so that earlier copies never move. */
const uint8_t *batch_copy_record(struct batch *batch, const struct record *record)
{
	uint8_t *room = buffer_room(&batch->copies, BATCH_COPIED_BYTES + RECORD_MAX_SIZE);

	if (!room)
		return NULL;
	assert(batch->copied_bytes < BATCH_COPIED_BYTES);
	room += batch->copied_bytes;
	batch->copied_bytes += record->size;
	return memcpy(room, record->bytes, record->size);
}

/* A stack's text is several times its record. A tracepoint's may have every field of its format,
 * however few the sample has. */
static uint16_t min_bulk_of(const struct entry *entry)
{
	enum { STACK_BULK = 768 };

	if (!entry->is_sample)
		return 0;
	const struct tracepoint *tracepoint = entry->event->tracepoint;

	return MAX(entry->event->has_stacks * STACK_BULK,
		   tracepoint ? MIN(tracepoint->declared_size, UINT16_MAX) : 0);
}

bool batch_add(struct batch *batch, const struct entry *given, bool copies_record)
{
	struct entry *entry = &batch->entries[batch->entry_count];
	struct record *record = &entry->record;

	if (unlikely(entry != given))
		*entry = *given;
	/* A kept entry's block also has its event, and so is never copied. */
	copies_record &= record->size <= RECORD_MAX_SIZE && !entry->is_kept;
	if (record->bytes && !(record->bytes = batch_keep_record(batch, record, copies_record)))
		return false;
	if (copies_record) {
		record->block = NULL;
		record->payload_size = 0;
	}
	if (((!batch->entry_count || entry[-1].scope != entry->scope) &&
	     !batch_ref(batch, REF_SCOPE, entry->scope)) ||
	    !batch_ref(batch, REF_THREAD, entry->thread) ||
	    !batch_ref(batch, REF_MAPS, entry->maps) ||
	    !batch_ref(batch, REF_MAPS, entry->kernel) ||
	    (unlikely(entry->waker) && !batch_add_ref(batch, REF_WAKER, entry->waker)) ||
	    (unlikely(entry->deferred) && !keep_deferred(batch, entry)))
		return false;
	uint16_t min_bulk = min_bulk_of(entry);

	batch->bulk += MAX(record->size, min_bulk);
	batch->items[batch->count++] =
		(struct batch_item){ record->bytes, entry->time, record->size, min_bulk,
				     batch->entry_count++ };
	return true;
}

void batch_clear(struct batch *batch)
{
	/* Newest first, so that a scope outlasts its address spaces. */
	while (batch->refs.count)
		drop_ref(&batch->refs.items[--batch->refs.count]);
}

void batch_start(struct batch *batch)
{
	assert(!batch->refs.count);
	memset(batch->recent_refs, 0, sizeof batch->recent_refs);
	arena_free(&batch->deferred);
	batch->last_deferred = NULL;
	batch->frames.count = batch->text.size = 0;
	batch->count = batch->entry_count = batch->copied_bytes = batch->bulk = 0;
	batch->next = NULL;
	batch->is_resolved = false;
}

void batch_free(struct batch *batch)
{
	if (!batch)
		return;
	batch_clear(batch);
	arena_free(&batch->deferred);
	array_free(&batch->refs);
	array_free(&batch->frames);
	buffer_free(&batch->copies);
	buffer_free(&batch->text);
	free(batch);
}
