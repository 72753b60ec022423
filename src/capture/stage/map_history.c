#include "capture/stage/map_history.h"

#include "base/array.h"
#include "base/lock.h"

struct era {
	uint64_t since;
	struct address_space *space;
};

typedef ARRAY(struct era) era_list;

static bool add_era(struct map *by_pid, int32_t pid, struct era era)
{
	union map_value *slot = map_insert(by_pid, (uint32_t)pid);

	if (!slot || !(slot->pointer = slot->pointer ?: calloc(1, sizeof(era_list))))
		return false;
	era_list *eras = slot->pointer;
	size_t last = eras->count - 1;

	if (eras->count && eras->items[last].space == era.space)
		return true;
	if (eras->count && eras->items[last].since >= era.since) {
		address_space_put(eras->items[last].space);
		eras->items[last].space = era.space;
	} else if (!array_push(eras, era)) {
		return false;
	}
	address_space_get(era.space);
	return true;
}

bool map_history_add(struct map_history *history, int32_t pid, uint64_t since,
		     struct address_space *space, struct reel_error *err)
{
	GUARD(&history->lock);
	return add_era(&history->eras_by_pid, pid,
		       (struct era){ .since = since, .space = space }) ||
	       fail_no_memory(err);
}

/* The last era that began by the time, or else the first. */
static size_t era_at(const era_list *eras, uint64_t time)
{
	size_t low = 0, high = eras->count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		*(eras->items[middle].since <= time ? &low : &high) = middle;
	}
	return low;
}

struct address_space *map_history_find(struct map_history *history, int32_t pid, uint64_t time)
{
	GUARD(&history->lock);
	const era_list *eras = map_pointer(&history->eras_by_pid, (uint32_t)pid);
	if (!eras || !eras->count)
		return NULL;
	return address_space_get(eras->items[era_at(eras, time)].space);
}

static void drop_first(era_list *eras, size_t count)
{
	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		address_space_put(eras->items[i].space);
	eras->count -= count;
	memmove(eras->items, eras->items + count, eras->count * sizeof *eras->items);
}

static void free_eras(era_list *eras)
{
	if (!eras)
		return;
	drop_first(eras, eras->count);
	array_free(eras);
	free(eras);
}

void map_history_forget(struct map_history *history, uint64_t before,
			const struct process_table *table)
{
	ARRAY(uint64_t) gone = { 0 };

	GUARD(&history->lock);
	map_for (entry, &history->eras_by_pid) {
		era_list *eras = entry->value.pointer;

		/* Out of memory, a process merely stays until the next time. */
		if (!eras || !map_find(&table->processes, entry->key))
			(void)array_push(&gone, entry->key);
		else
			drop_first(eras, era_at(eras, before));
	}
	array_for (pid, &gone) {
		free_eras(map_pointer(&history->eras_by_pid, *pid));
		map_remove(&history->eras_by_pid, *pid);
	}
	array_free(&gone);
}

void map_history_free(struct map_history *history)
{
	map_for (entry, &history->eras_by_pid)
		free_eras(entry->value.pointer);
	map_free(&history->eras_by_pid);
}
