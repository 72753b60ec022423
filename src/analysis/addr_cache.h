/* From an address in a sample's process to its frame, with no lock. Each worker has a cache of its
 * own. Zeroed means empty. */
#pragma once

#include "analysis/entry.h"

enum { RECENT_REGIONS = 4 };
/* Only a part of each table is used, until it has missed often. Pages take longer to get than a
 * small profile takes to read. */
enum { MIN_BY_ADDRESS_BITS = 12, MIN_BY_OFFSET_BITS = 10, MAX_CACHE_GROWTH = 4 };

struct cached_addr {
	uint64_t tag; /* what the key is relative to; 0 if the slot is empty */
	uint64_t key;
	const struct frame *frame;
	struct compact_rule rule; /* only addr_cache_find_sites looks it up */
};

/* In a tag. With the second, the frame is not the only one at its address. */
enum { TAG_IS_RETURN = 1, TAG_HAS_INLINED = 2, TAG_KIND_SHIFT = 2, TAG_SERIAL_SHIFT = 5 };

/* A range of addresses that are offsets in one DSO. */
struct region {
	uint64_t start, size;
	uint64_t bias; /* an address less this is an offset */
	const struct dso *dso;
	bool is_data;
};

struct addr_cache {
	const struct entry *entry;
	uint64_t misses;
	unsigned growth; /* in bits */
	bool failed;	 /* memory ran out, and a pseudo frame stood in for a real one */

	/* What the regions are valid for. */
	const struct process_scope *scope;
	uint64_t user_tag, kernel_tag;
	uint64_t user_code_tag;
	int32_t pid;

	struct region user, kernel;	      /* those found last */
	struct region recent[RECENT_REGIONS]; /* of user space; most stacks cross just a few */
	unsigned next_victim;
	const struct dso *jit_dso; /* this and the next are found when first needed */
	struct jit *jit;

	/* The first is by address space and address, and so needs no region. The second is by DSO
	 * and offset, and also serves a new process, or one that has mapped something since. */
	_Alignas(64) struct cached_addr by_address[1 << (MIN_BY_ADDRESS_BITS + MAX_CACHE_GROWTH)];
	struct cached_addr by_offset[1 << (MIN_BY_OFFSET_BITS + MAX_CACHE_GROWTH)];
};

/* A user address in a stack that is being unwound. */
struct site_query {
	const struct entry *entry;
	uint64_t tag, address;
	struct cached_addr found; /* with COMPACT_NONE, it may have no frame */
};

/* The most stacks that are unwound together, and so the most queries at once. */
enum { LANE_COUNT = 64 };

/* Call this first. Every slot is read before it is written, and would otherwise fault twice. */
void addr_cache_prefault(struct addr_cache *cache);
/* Makes cache->user the region that contains the address. */
void addr_cache_seek_user(struct addr_cache *cache, uint64_t address);
/* Finds the frames and the compact rules of many at once, so that their cache misses overlap. */
void addr_cache_find_sites(struct addr_cache *cache, struct site_query *const *queries,
			   size_t count);
void addr_cache_switch(struct addr_cache *cache, const struct entry *entry);
const struct frame *addr_cache_miss(struct addr_cache *cache, enum code_kind kind, uint64_t address,
				    bool is_return);

/* Serial numbers are never reused, so the slots of what has been freed never match. */
static inline uint64_t maps_tag(const struct process_scope *scope, const struct address_space *maps)
{
	return (scope->serial + (maps ? maps->serial : 0)) << TAG_SERIAL_SHIFT;
}

/* For addresses in executable mappings, which outlast most changes to a process's maps. */
static inline uint64_t maps_code_tag(const struct entry *entry)
{
	return (entry->scope->serial + (entry->maps ? entry->maps->code_serial : 0))
	       << TAG_SERIAL_SHIFT;
}

/* The entry must outlive the calls that follow. */
static inline void addr_cache_enter(struct addr_cache *cache, const struct entry *entry)
{
	cache->entry = entry;
	if (maps_tag(entry->scope, entry->maps) != cache->user_tag ||
	    maps_tag(entry->scope, entry->kernel) != cache->kernel_tag ||
	    entry->thread->pid != cache->pid)
		addr_cache_switch(cache, entry);
}

static inline uint64_t code_tag(uint64_t of_maps, enum code_kind kind, bool is_return)
{
	return of_maps | kind << TAG_KIND_SHIFT | is_return * TAG_IS_RETURN;
}

static inline uint64_t addr_cache_tag(const struct addr_cache *cache, enum code_kind kind,
				      bool is_return)
{
	return code_tag(kind == CODE_KERNEL ? cache->kernel_tag : cache->user_code_tag, kind,
			is_return);
}

static inline size_t slot_index(uint64_t tag, uint64_t key, unsigned bits)
{
	return (tag * 0x10000001 + key) * 0x9e3779b97f4a7c15 >> (64 - bits);
}

static inline struct cached_addr *addr_cache_slot(struct addr_cache *cache, uint64_t tag,
						  uint64_t address)
{
	return &cache->by_address[slot_index(tag, address, MIN_BY_ADDRESS_BITS + cache->growth)];
}

/* A slot's occupant moves to the other half of its cache line, and only then is dropped. */
static inline struct cached_addr *addr_cache_other_way(struct addr_cache *cache,
						       const struct cached_addr *slot)
{
	return &cache->by_address[(slot - cache->by_address) ^ 1];
}

static inline bool cached_addr_is(const struct cached_addr *slot, uint64_t tag, uint64_t address)
{
	return (slot->tag & ~TAG_HAS_INLINED) == tag && slot->key == address;
}

/* The innermost frame at the address. */
static inline const struct frame *addr_cache_frame(struct addr_cache *cache, enum code_kind kind,
						   uint64_t address, bool is_return)
{
	uint64_t tag = addr_cache_tag(cache, kind, is_return);
	const struct cached_addr *slot = addr_cache_slot(cache, tag, address);

	return likely(cached_addr_is(slot, tag, address))
		       ? slot->frame
		       : addr_cache_miss(cache, kind, address, is_return);
}
