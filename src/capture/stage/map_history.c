#include "capture/stage/map_history.h"

#include "base/array.h"
#include "base/lock.h"

struct maps_version {
	uint64_t since;
	struct address_space *space;
};

typedef ARRAY(struct maps_version) version_list;

static bool add_version(struct map *by_pid, int32_t pid, struct maps_version version)
{
	union map_value *slot = map_insert(by_pid, (uint32_t)pid);

	if (!slot || !(slot->pointer = slot->pointer ?: calloc(1, sizeof(version_list))))
		return false;
	version_list *versions = slot->pointer;
	size_t last = versions->count - 1;

	if (versions->count && versions->items[last].space == version.space)
		return true;
	if (versions->count && versions->items[last].since >= version.since) {
		address_space_put(versions->items[last].space);
		versions->items[last].space = version.space;
	} else if (!array_push(versions, version)) {
		return false;
	}
	address_space_get(version.space);
	return true;
}

bool map_history_add(struct map_history *history, int32_t pid, uint64_t since,
		     struct address_space *space, struct reel_error *err)
{
	GUARD(&history->lock);
	return add_version(&history->versions_by_pid, pid,
			   (struct maps_version){ .since = since, .space = space }) ||
	       fail_no_memory(err);
}

/* Returns the index of the last version that began at or before `time`, or 0. */
static size_t version_at(const version_list *versions, uint64_t time)
{
	size_t low = 0, high = versions->count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		*(versions->items[middle].since <= time ? &low : &high) = middle;
	}
	return low;
}

struct address_space *map_history_find(struct map_history *history, int32_t pid, uint64_t time)
{
	GUARD(&history->lock);
	const version_list *versions = map_pointer(&history->versions_by_pid, (uint32_t)pid);
	if (!versions || !versions->count)
		return NULL;
	return address_space_get(versions->items[version_at(versions, time)].space);
}

static void drop_first(version_list *versions, size_t count)
{
	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		address_space_put(versions->items[i].space);
	versions->count -= count;
	memmove(versions->items, versions->items + count,
		versions->count * sizeof *versions->items);
}

static void free_versions(version_list *versions)
{
	if (!versions)
		return;
	drop_first(versions, versions->count);
	array_free(versions);
	free(versions);
}

void map_history_prune(struct map_history *history, uint64_t before,
		       const struct process_table *table)
{
	ARRAY(uint64_t) gone = { 0 };

	GUARD(&history->lock);
	map_for (entry, &history->versions_by_pid) {
		version_list *versions = entry->value.pointer;

		/* If the push fails, the process is only kept until the next call. */
		if (!versions || !map_find(&table->processes, entry->key))
			(void)array_push(&gone, entry->key);
		else
			drop_first(versions, version_at(versions, before));
	}
	array_for (pid, &gone) {
		free_versions(map_pointer(&history->versions_by_pid, *pid));
		map_remove(&history->versions_by_pid, *pid);
	}
	array_free(&gone);
	map_shrink(&history->versions_by_pid);
}

void map_history_free(struct map_history *history)
{
	map_for (entry, &history->versions_by_pid)
		free_versions(entry->value.pointer);
	map_free(&history->versions_by_pid);
}
