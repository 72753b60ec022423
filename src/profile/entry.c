#include "profile/entry.h"

bool entry_keep(struct entry *kept, const struct entry *entry, struct reel_error *err)
{
	struct block *block = block_new(entry->record.size, err);

	if (!block)
		return false;
	*kept = *entry;
	kept->record.block = block;
	kept->record.bytes = memcpy(block->data, entry->record.bytes, entry->record.size);
	thread_hold(kept->thread);
	address_space_hold(kept->maps);
	address_space_hold(kept->kernel);
	return true;
}

void entry_drop(struct entry *kept)
{
	block_release(kept->record.block);
	thread_release(kept->thread);
	address_space_release(kept->maps);
	address_space_release(kept->kernel);
	*kept = (struct entry){ 0 };
}
