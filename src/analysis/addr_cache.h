/* From an address in a sample's process to its frame, with no lock. Each worker has a cache of its
 * own. Zeroed means empty. */
#pragma once

#include "analysis/entry.h"

enum { ADDR_CACHE_BITS = 16, RECENT_REGIONS = 4 };

struct cached_addr {
	uint64_t tag; /* see addr_tag; 0 if the slot is empty */
	uint64_t offset;
	const struct frame *frame;
};

/* A range of addresses that are offsets in one DSO. */
struct region {
	uint64_t start, size;
	uint64_t bias; /* an address less this is an offset */
	const struct dso *dso;
	bool is_data;
};

struct addr_cache {
	const struct entry *entry;
	bool failed; /* memory ran out, and a pseudo frame stood in for a real one */

	/* What the rest is valid for. */
	const struct process_scope *scope;
	uint64_t user_serial, kernel_serial;
	int32_t pid;

	struct region user, kernel;	      /* those found last */
	struct region recent[RECENT_REGIONS]; /* of user space; most stacks cross just a few */
	unsigned next_victim;
	const struct dso *jit_dso; /* this and the next are found when first needed */
	struct jit *jit;

	struct cached_addr slots[1 << ADDR_CACHE_BITS];
};

/* The entry must outlive the calls that follow. */
void addr_cache_enter(struct addr_cache *cache, const struct entry *entry);
/* For when the last entry's scope may have been freed, or its files have changed their DSOs. */
void addr_cache_forget_maps(struct addr_cache *cache);
/* Makes cache->user the region that contains the address. */
void addr_cache_seek_user(struct addr_cache *cache, uint64_t address);
/* The innermost frame at the address. Its region becomes cache->user or cache->kernel. */
const struct frame *addr_cache_frame(struct addr_cache *cache, enum code_kind kind,
				     uint64_t address, bool is_return);

static inline struct cached_addr *addr_cache_slot(struct addr_cache *cache, uint64_t tag,
						  uint64_t offset)
{
	return &cache->slots[(tag * 0x10000001 + offset) * 0x9e3779b97f4a7c15 >>
			     (64 - ADDR_CACHE_BITS)];
}

static inline unsigned addr_flags(const struct region *region, bool is_return)
{
	return is_return * FRAME_IS_RETURN | region->is_data * FRAME_IS_DATA;
}

/* A serial number is never reused, so the slots of a DSO that has been freed never match. */
static inline uint64_t addr_tag(const struct dso *dso, unsigned flags)
{
	return (uint64_t)dso->serial << 2 | flags;
}
