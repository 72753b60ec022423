/* The symbol cache as the providers see it: a map from keys to objects that are loaded once. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "base/intern.h"
#include "base/lock.h"
#include "symbol/cache.h"
#include "symbol/jit/unmapped.h"
#include "symbol/warnings.h"

struct symbol_cache {
	struct symbol_options options;
	struct symbol_warnings warnings;
	struct unmapped_jits unmapped_jits;
	pthread_mutex_t lock; /* guards what follows, and is never held while loading */
	struct intern keys;
	ARRAY(struct shared_entry *) entries; /* by key number */
};

struct shared_type {
	/* A NULL result is not cached, so the next caller tries with its own context. */
	void *(*load)(const void *context);
	void (*free)(void *object);
};

/* Returns the object of this type and key, which lives as long as the cache, or NULL. The first
 * caller loads it, and only callers with the same key wait for that. The key must determine the
 * contents, or results would depend on which thread came first. The key is modified. */
void *shared_get(struct symbol_cache *cache, const struct shared_type *type, struct buffer *key,
		 const void *context);

/* Returns the next loaded object of this type, or NULL. *position starts at 0. */
void *shared_next(struct symbol_cache *cache, const struct shared_type *type, size_t *position);

/* Adds a string to a key. NULL differs from "". */
static inline void put_key_string(struct buffer *key, const char *string)
{
	put_u8(key, string != NULL);
	if (string)
		put_bytes(key, string, strlen(string) + 1);
}

/* Tracks the parts of an object that are loaded on first use and are immutable afterwards. */
struct lazy_parts {
	pthread_mutex_t lock;
	atomic_uint loaded; /* a bit for each part */
};

#define LAZY_PARTS_INIT ((struct lazy_parts){ .lock = PTHREAD_MUTEX_INITIALIZER })

static inline bool lazy_is_loaded(struct lazy_parts *parts, unsigned part)
{
	return atomic_load_explicit(&parts->loaded, memory_order_acquire) & part;
}

void lazy_load_slowly(struct lazy_parts *parts, unsigned part, void (*load)(void *object),
		      void *object);

/* Calls load(object) under the lock, unless the part is loaded. The caller must not hold it. */
static inline void lazy_load(struct lazy_parts *parts, unsigned part, void (*load)(void *object),
			     void *object)
{
	if (unlikely(!lazy_is_loaded(parts, part)))
		lazy_load_slowly(parts, part, load, object);
}
