/* From an address in a sample's process to its frame, with caches and no lock. Each worker has a
 * finder of its own. Zeroed, with `shared` set, means new. */
#pragma once

#include "analysis/entry.h"
#include "analysis/frames.h"

enum { CACHE_BITS = 16, EARLIER_REGIONS = 4 };

/* What all workers share. */
struct symbolizer {
	struct dso_table dsos;
	struct frames frames;
	enum unwind_arch arch; /* of the input being read */
};

struct cached_addr {
	uintptr_t tag; /* the module, with the place's flags in its low bits */
	uint64_t offset;
	const struct frame *frame;
};

/* Addresses that are offsets in one module. */
struct region {
	uint64_t start, size;
	uint64_t bias; /* an address less this is an offset */
	const struct dso *dso;
	bool is_data;
};

struct addr_cache {
	struct symbolizer *shared;
	const struct entry *entry;
	bool failed; /* memory ran out, and a mark stood in for a frame */

	uint64_t user_serial, kernel_serial;
	int32_t pid;
	struct region user, kernel;		/* those found last */
	struct region earlier[EARLIER_REGIONS]; /* of the user; most stacks cross just a few */
	unsigned turn;
	struct dso_state *jit; /* of that pid, once needed */

	struct cached_addr cache[1 << CACHE_BITS];
};

void addr_cache_enter(struct addr_cache *f, const struct entry *entry);
void addr_cache_forget_maps(struct addr_cache *f);
/* Makes f->user the region that holds the address. */
void addr_cache_seek_user(struct addr_cache *f, uint64_t address);
/* The innermost frame at the address. Its region becomes f->user or f->kernel. */
const struct frame *addr_cache_frame(struct addr_cache *f, enum code_kind kind, uint64_t address,
				     bool is_return);

static inline struct cached_addr *addr_cache_slot(struct addr_cache *f, uintptr_t tag,
						  uint64_t offset)
{
	return &f->cache[(tag * 0x10001 + offset) * 0x9e3779b97f4a7c15 >> (64 - CACHE_BITS)];
}

static inline uintptr_t addr_tag(const struct dso *dso, bool is_return, bool is_data)
{
	return (uintptr_t)dso | is_return | is_data << 1;
}
