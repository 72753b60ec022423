#include "base/intern.h"

#include "base/hash.h"
#include "base/system.h"

struct intern_slot {
	uint32_t hash;
	uint32_t index_plus_one; /* the entry's index plus one; 0 if the slot is free */
};

static struct intern_slot *probe(const struct intern *table, uint32_t hash, const void *bytes,
				 size_t size)
{
	for (size_t at = hash & table->mask;; at = (at + 1) & table->mask) {
		struct intern_slot *slot = &table->slots[at];

		if (!slot->index_plus_one)
			return slot;
		if (slot->hash != hash)
			continue;
		const struct interned *entry = &table->entries.items[slot->index_plus_one - 1];
		if (entry->size == size && (size == 0 || memcmp(entry->bytes, bytes, size) == 0))
			return slot;
	}
}

static bool grow(struct intern *table)
{
	size_t mask = table->slots ? table->mask * 2 + 1 : 15;
	struct intern_slot *slots =
		mask < UINT32_MAX ? calloc_table(mask + 1, sizeof *slots) : NULL;

	if (!slots)
		return false;
	for (size_t old = 0; table->slots && old <= table->mask; old++) {
		if (!table->slots[old].index_plus_one)
			continue;
		size_t at = table->slots[old].hash & mask;
		while (slots[at].index_plus_one)
			at = (at + 1) & mask;
		slots[at] = table->slots[old];
	}
	free(table->slots);
	table->slots = slots;
	table->mask = mask;
	return true;
}

uint32_t intern_add(struct intern *table, const void *bytes, size_t size)
{
	if (table->entries.count * 2 >= table->mask && !grow(table))
		return INTERN_NONE;
	uint32_t hash = hash_bytes(bytes, size);
	struct intern_slot *slot = probe(table, hash, bytes, size);

	if (!slot->index_plus_one) {
		struct interned entry = { .bytes = arena_copy(&table->storage, bytes, size),
					  .size = size };

		if (!entry.bytes || !array_push(&table->entries, entry))
			return INTERN_NONE;
		*slot = (struct intern_slot){ .hash = hash,
					      .index_plus_one = table->entries.count };
	}
	return slot->index_plus_one - 1;
}

uint32_t intern_find(const struct intern *table, const void *bytes, size_t size)
{
	if (!table->slots)
		return INTERN_NONE;
	return probe(table, hash_bytes(bytes, size), bytes, size)->index_plus_one - 1;
}

void intern_free(struct intern *table)
{
	array_free(&table->entries);
	free(table->slots);
	arena_free(&table->storage);
	*table = (struct intern){ 0 };
}
