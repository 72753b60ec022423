#include "analysis/entry.h"

bool entry_keep(struct entry *kept, const struct entry *entry, struct reel_error *err)
{
	const struct event *event = entry->record.event;
	struct block *block = block_new(sizeof *event + entry->record.size, err);

	if (!block)
		return false;
	*kept = *entry;
	kept->is_kept = true;
	kept->record.block = block;
	kept->record.bytes =
		memcpy(block->data + sizeof *event, entry->record.bytes, entry->record.size);
	/* Decoding a record needs no more of its event than this. */
	if (event)
		kept->record.event =
			memcpy(block->data,
			       &(struct event){ .attr = event->attr, .layout = event->layout },
			       sizeof *event);
	waker_get(kept->waker);
	scope_get(kept->scope);
	thread_get(kept->thread);
	address_space_get(kept->maps);
	address_space_get(kept->kernel);
	return true;
}

void entry_drop(struct entry *kept)
{
	waker_put(kept->waker);
	block_put(kept->record.block);
	thread_put(kept->thread);
	address_space_put(kept->maps);
	address_space_put(kept->kernel);
	scope_put(kept->scope);
	*kept = (struct entry){ 0 };
}

struct waker *waker_new(const struct entry *waking, struct reel_error *err)
{
	SCOPED_FREE struct waker *waker = NEW(struct waker, err);

	if (!waker || !entry_keep(&waker->entry, waking, err))
		return NULL;
	waker->refcount = 1;
	return MOVE(waker);
}

void waker_put(struct waker *waker)
{
	if (!waker || atomic_fetch_sub_explicit(&waker->refcount, 1, memory_order_acq_rel) > 1)
		return;
	entry_drop(&waker->entry);
	free(waker);
}
