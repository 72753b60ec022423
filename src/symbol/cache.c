#include "symbol/cache.h"

#include "symbol/debuginfod.h"
#include "symbol/shared.h"

struct shared_entry {
	const struct shared_type *type;
	pthread_mutex_t lock; /* held while the object loads */
	void *object;
};

static bool check_readable(const char *path, const char *flag, struct reel_error *err)
{
	return !path || access(path, R_OK) == 0 || fail_errno(err, "cannot read %s %s", flag, path);
}

struct symbol_cache *symbol_cache_new(const struct symbol_options *options, struct reel_error *err)
{
	if (!check_readable(options->symfs, "--symfs", err) ||
	    !check_readable(options->vmlinux, "--vmlinux", err) ||
	    !check_readable(options->kallsyms, "--kallsyms", err) ||
	    (options->debuginfod && !debuginfod_check(err)))
		return NULL;

	struct symbol_cache *cache = NEW(struct symbol_cache, err);
	if (cache)
		*cache = (struct symbol_cache){ .options = *options,
						.warnings.lock = PTHREAD_MUTEX_INITIALIZER,
						.unmapped_jits.lock = PTHREAD_MUTEX_INITIALIZER,
						.lock = PTHREAD_MUTEX_INITIALIZER };
	return cache;
}

static void free_entry(struct shared_entry *entry)
{
	if (entry && entry->object)
		entry->type->free(entry->object);
	free(entry);
}

void symbol_cache_free(struct symbol_cache *cache)
{
	if (!cache)
		return;
	array_for (entry, &cache->entries)
		free_entry(*entry);
	array_free(&cache->entries);
	intern_free(&cache->keys);
	intern_free(&cache->warnings.entries);
	map_free(&cache->unmapped_jits.runtime_by_pid);
	map_free(&cache->warnings.unnamed);
	free(cache);
}

void symbol_cache_warn_of_missing(struct symbol_cache *cache)
{
	symbol_warnings_send(&cache->warnings, &cache->options.notices);
	unmapped_jits_warn(&cache->unmapped_jits, &cache->options.notices);
}

static struct shared_entry *entry_for_key(struct symbol_cache *cache,
					  const struct shared_type *type, const struct buffer *key)
{
	GUARD(&cache->lock);
	uint32_t number = intern_add(&cache->keys, key->data, key->size);

	if (number == INTERN_NONE || !array_extend(&cache->entries, (size_t)number + 1))
		return NULL;
	struct shared_entry **entry = &cache->entries.items[number];
	if (!*entry && (*entry = malloc(sizeof **entry)))
		**entry = (struct shared_entry){ .type = type, .lock = PTHREAD_MUTEX_INITIALIZER };
	return *entry;
}

void *shared_get(struct symbol_cache *cache, const struct shared_type *type, struct buffer *key,
		 const void *context)
{
	put_u64(key, (uintptr_t)type);
	struct shared_entry *entry = key->failed ? NULL : entry_for_key(cache, type, key);

	if (!entry)
		return NULL;
	GUARD(&entry->lock);
	if (!entry->object)
		entry->object = type->load(context);
	return entry->object;
}

static struct shared_entry *next_entry(struct symbol_cache *cache, const struct shared_type *type,
				       size_t *position)
{
	GUARD(&cache->lock);

	while (*position < cache->entries.count) {
		struct shared_entry *entry = cache->entries.items[(*position)++];

		if (entry && entry->type == type)
			return entry;
	}
	return NULL;
}

void *shared_next(struct symbol_cache *cache, const struct shared_type *type, size_t *position)
{
	for (struct shared_entry *entry; (entry = next_entry(cache, type, position));) {
		GUARD(&entry->lock);

		if (entry->object)
			return entry->object;
	}
	return NULL;
}

NOINLINE void lazy_load_slowly(struct lazy_parts *parts, unsigned part, void (*load)(void *object),
			       void *object)
{
	GUARD(&parts->lock);

	if (!(parts->loaded & part)) {
		load(object);
		parts->loaded |= part;
	}
}
