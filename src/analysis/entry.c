#include "analysis/entry.h"

bool entry_keep(struct entry *kept, const struct entry *entry, struct reel_error *err)
{
	struct block *block = block_new(entry->record.size, err);

	if (!block)
		return false;
	*kept = *entry;
	kept->record.block = block;
	kept->record.bytes = memcpy(block->data, entry->record.bytes, entry->record.size);
	thread_get(kept->thread);
	address_space_get(kept->maps);
	address_space_get(kept->kernel);
	return true;
}

void entry_drop(struct entry *kept)
{
	block_put(kept->record.block);
	thread_put(kept->thread);
	address_space_put(kept->maps);
	address_space_put(kept->kernel);
	*kept = (struct entry){ 0 };
}
