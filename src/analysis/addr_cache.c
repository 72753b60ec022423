#include "analysis/addr_cache.h"

#include <sys/mman.h>

#include "base/system.h"
#include "format/python_frames.h"

#include "analysis/advice.h"

static void forget_user_regions(struct addr_cache *c)
{
	c->user.size = 0;
	for (size_t i = 0; i < RECENT_REGIONS; i++)
		c->recent[i].size = 0;
}

void addr_cache_switch(struct addr_cache *c, const struct entry *entry)
{
	uint64_t kernel_tag = maps_tag(entry->scope, entry->kernel);

	forget_user_regions(c);
	if (kernel_tag != c->kernel_tag)
		c->kernel.size = 0;
	c->jit = NULL;
	c->scope = entry->scope;
	c->user_tag = maps_tag(entry->scope, entry->maps);
	c->user_code_tag = maps_code_tag(entry);
	c->kernel_tag = kernel_tag;
	c->pid = entry->thread->pid;
}

/* It is lower than any tag of an address space. */
static uint64_t dso_tag(const struct dso *dso, unsigned flags)
{
	return (uint64_t)dso->serial << 2 | flags;
}

static const struct dso *unknown_dso(const struct addr_cache *c, enum code_kind kind)
{
	return &c->scope->symbolizer->dsos.unknown[kind];
}

static struct region single_address(uint64_t address, const struct dso *dso)
{
	return (struct region){ .start = address, .size = 1, .dso = dso };
}

static bool find_jit(struct addr_cache *c)
{
	struct reel_error err;

	if (!c->jit && (c->jit_dso = dso_table_jit(&c->scope->symbolizer->dsos, c->pid, &err)))
		c->jit = jit_table_get(c->scope->jit, c->pid, &err);
	c->failed |= !c->jit;
	return c->jit;
}

static struct region find_user_region(struct addr_cache *c, uint64_t address)
{
	const struct mapping *mapping = address_space_find(c->entry->maps, address);

	if (!mapping)
		return single_address(address, unknown_dso(c, CODE_USER));
	struct region region = {
		.start = mapping->start,
		.size = mapping->end - mapping->start,
		.bias = mapping->start - mapping->file_offset,
		.dso = mapping->file->dso,
		.is_data = !(mapping->protection & PROT_EXEC),
	};

	if (region.dso->holds_jit_code && !region.is_data && find_jit(c)) {
		region.dso = c->jit_dso;
		region.bias = 0;
	}
	return region;
}

static bool contains(const struct region *region, uint64_t address)
{
	return address - region->start < region->size;
}

static const struct region *recent_region(const struct addr_cache *c, uint64_t address)
{
	for (size_t i = 0; i < RECENT_REGIONS; i++)
		if (contains(&c->recent[i], address))
			return &c->recent[i];
	return NULL;
}

void addr_cache_seek_user(struct addr_cache *c, uint64_t address)
{
	if (contains(&c->user, address))
		return;
	const struct region *recent = recent_region(c, address);

	c->user = recent ? *recent : find_user_region(c, address);
	if (!recent && !c->user.dso->info.is_unknown)
		c->recent[c->next_victim++ % RECENT_REGIONS] = c->user;
}

static struct region find_kernel_region(struct addr_cache *c, uint64_t address)
{
	const struct mapping *mapping = address_space_find(c->entry->kernel, address);
	const struct dso *image = c->scope->kernel_image;
	struct symbol symbol;

	if (mapping) {
		uint64_t start = mapping->start, end = mapping->end;

		/* Modules may lie within the image's range. */
		if (mapping->file->kind == MAPPED_KERNEL)
			address_space_gap(c->entry->kernel, address, &start, &end);
		return (struct region){ .start = start,
					.size = end - start,
					.dso = mapping->file->dso };
	}
	if (image && c->entry->kernel && binary_symbol(image->binary, address, &symbol))
		return single_address(address, image);
	return single_address(address, unknown_dso(c, CODE_KERNEL));
}

/* Fills the slot, whose tag is that of the address's DSO. */
static const struct frame *symbolize_into(struct addr_cache *c, struct cached_addr *slot,
					  uint64_t key, const struct code_addr *addr)
{
	struct frame_set *frames = &c->scope->symbolizer->frames;
	const struct frame *frame = frame_set_find(frames, addr);

	c->failed |= !frame;
	if (!frame)
		return frames->by_state[THREAD_BLOCKED];
	*slot = (struct cached_addr){ dso_tag(addr->dso, addr->flags), key, frame };
	return frame;
}

static void find_jit_code(struct addr_cache *c, struct code_addr *addr, bool is_return)
{
	uint64_t address = addr->offset - is_return, time = c->entry->time;

	if (jit_symbol(c->jit, address, time, &addr->jit_symbol) ||
	    (is_return && jit_symbol(c->jit, ++address, time, &addr->jit_symbol))) {
		if (c->scope->symbolizer->frames.options->source_lines)
			addr->jit_source = jit_source(c->jit, address, time);
	} else if (unlikely(jit_needs_warning(c->jit))) {
		jit_warn_of_no_map(c->jit, runtime_of_entry(c->entry));
	}
}

/* Runtimes reuse addresses, so a cached frame is right only while the same function is there. */
static const struct frame *jit_frame(struct addr_cache *c, uint64_t address, bool is_return)
{
	struct code_addr addr = { .dso = c->jit_dso, .offset = address };
	const struct symbol *symbol = &addr.jit_symbol;

	find_jit_code(c, &addr, is_return);
	uint64_t tag = dso_tag(addr.dso, 0);
	struct cached_addr *slot = addr_cache_slot(c, tag, address);

	if (slot->tag != tag || slot->key != address || slot->frame->line != addr.jit_source.line)
		return symbolize_into(c, slot, address, &addr);
	const struct function *cached = slot->frame->function;
	bool is_same = cached && symbol->name ? cached->start == symbol->start &&
							strcmp(cached->name, symbol->name) == 0
					      : !cached && !symbol->name;

	return is_same ? slot->frame : symbolize_into(c, slot, address, &addr);
}

/* Each function is a mapping, and would crowd the C code out of the recent regions. Its inode tells
 * it from another that had its address. Returns NULL if no Python function is there. */
static const struct frame *python_frame(struct addr_cache *c, uint64_t address)
{
	const struct mapping *mapping = address_space_find(c->entry->maps, address);

	if (!mapping || mapping->file->dso->info.kind != CODE_PYTHON)
		return NULL;
	const struct mapped_file *file = mapping->file;
	uint64_t tag = dso_tag(file->dso, 0), key = hash_pair(file->inode, address);
	struct cached_addr *slot = addr_cache_slot(c, tag, key);

	if (likely(slot->tag == tag && slot->key == key))
		return slot->frame;
	SCOPED_BUFFER storage = { 0 };
	struct python_function function;
	struct code_addr addr = { .dso = file->dso, .offset = address - mapping->start };

	if (!python_function_of_path(file->path, &storage, &function))
		return NULL;
	addr.jit_symbol = (struct symbol){ .name = function.name,
					   .start = MIN(function.first_line, addr.offset) };
	addr.jit_source =
		(struct source_frame){ .file = file->dso->info.path + strlen(PYTHON_DSO_PREFIX),
				       .line = addr.offset };
	return symbolize_into(c, slot, key, &addr);
}

/* The key of by_offset. */
struct dso_offset {
	const struct dso *dso;
	uint64_t tag, offset;
	unsigned flags;
};

static struct dso_offset offset_in_region(const struct region *region, uint64_t address,
					  bool is_return)
{
	unsigned flags = is_return * FRAME_IS_RETURN | region->is_data * FRAME_IS_DATA;

	return (struct dso_offset){ region->dso, dso_tag(region->dso, flags),
				    address - region->bias, flags };
}

static struct cached_addr *offset_slot(struct addr_cache *c, const struct dso_offset *at)
{
	return &c->by_offset[slot_index(at->tag, at->offset, MIN_BY_OFFSET_BITS + c->growth)];
}

static bool holds_offset(const struct cached_addr *slot, const struct dso_offset *at)
{
	return slot->tag == at->tag && slot->key == at->offset;
}

static ALWAYS_INLINE struct cached_addr find_by_offset(struct addr_cache *c,
						       const struct dso_offset *at)
{
	struct cached_addr *slot = offset_slot(c, at);

	if (holds_offset(slot, at))
		return *slot;
	const struct code_addr addr = { .dso = at->dso, .offset = at->offset, .flags = at->flags };

	return (struct cached_addr){ .frame = symbolize_into(c, slot, at->offset, &addr) };
}

/* Completes `found`, which has its frame and its rule. */
static ALWAYS_INLINE void remember(struct addr_cache *c, uint64_t tag, uint64_t address,
				   struct cached_addr *found)
{
	struct cached_addr *slot = addr_cache_slot(c, tag, address);

	found->tag = tag | (found->frame->inline_depth ? TAG_HAS_INLINED : 0);
	found->key = address;
	if ((slot->tag & ~TAG_HAS_INLINED) == tag && slot->key != address)
		*addr_cache_other_way(c, slot) = *slot;
	*slot = *found;
}

void addr_cache_prefault(struct addr_cache *c)
{
	prefault(c->by_address, sizeof *c->by_address << (MIN_BY_ADDRESS_BITS + c->growth));
	prefault(c->by_offset, sizeof *c->by_offset << (MIN_BY_OFFSET_BITS + c->growth));
}

/* After growth an old entry is in the wrong slot, where it does no harm. */
static void count_miss(struct addr_cache *c)
{
	size_t slots = 1 << (MIN_BY_ADDRESS_BITS + c->growth);

	if (unlikely(++c->misses == slots / 4) && c->growth < MAX_CACHE_GROWTH) {
		c->growth += 2;
		addr_cache_prefault(c);
	}
}

/* A site in a binary. */
struct known_site {
	struct site_query *query;
	struct process_scope *scope;
	struct dso_offset at;
};

static void prefetch_tables(const struct known_site *const *sites, size_t count)
{
	for (enum prefetch_step step = 0; step < PREFETCH_STEPS; step++)
		for (size_t i = 0; i < count; i++) {
			const struct code_addr addr = { sites[i]->at.dso, sites[i]->at.offset };

			frame_set_prefetch(&sites[i]->scope->symbolizer->frames, &addr, step);
		}
}

static void find_site(struct addr_cache *c, const struct known_site *site)
{
	count_miss(c);
	struct cached_addr *slot = offset_slot(c, &site->at), *found = &site->query->found;

	addr_cache_enter(c, site->query->entry);
	*found = find_by_offset(c, &site->at);
	__builtin_prefetch(found->frame);
	if (!found->rule.kind)
		found->rule =
			binary_compact_rule(site->at.dso->binary, c->scope->arch, site->at.offset);
	if (holds_offset(slot, &site->at))
		slot->rule = found->rule;
}

void addr_cache_find_sites(struct addr_cache *c, struct site_query *const *queries, size_t count)
{
	struct known_site sites[LANE_COUNT], *end = sites;
	const struct known_site *uncached[LANE_COUNT];
	size_t uncached_count = 0;

	assert(count <= LANE_COUNT);
	for (size_t i = 0; i < count; i++) {
		struct site_query *query = queries[i];

		addr_cache_enter(c, query->entry);
		addr_cache_seek_user(c, query->address);
		query->found.rule.kind = COMPACT_NONE;
		if (!c->user.dso->binary || c->user.is_data ||
		    query->address >= (uint64_t)PERF_CONTEXT_MAX)
			continue;
		*end = (struct known_site){ query, query->entry->scope,
					    offset_in_region(&c->user, query->address, false) };
		__builtin_prefetch(offset_slot(c, &end++->at));
	}
	for (const struct known_site *site = sites; site < end; site++)
		if (!holds_offset(offset_slot(c, &site->at), &site->at))
			uncached[uncached_count++] = site;
	prefetch_tables(uncached, uncached_count);
	for (const struct known_site *site = sites; site < end; site++)
		find_site(c, site);
	for (const struct known_site *site = sites; site < end; site++)
		remember(c, site->query->tag, site->query->address, &site->query->found);
}

static bool lasts_with_tag(const struct addr_cache *c, enum code_kind kind,
			   const struct region *region)
{
	/* Outside the kernel's mappings, the answer depends on whether its image is known yet. */
	if (kind == CODE_KERNEL)
		return region->size > 1;
	return kind != CODE_USER || c->user_code_tag == c->user_tag ||
	       !(region->is_data || region->dso->info.is_unknown);
}

const struct frame *addr_cache_miss(struct addr_cache *c, enum code_kind kind, uint64_t address,
				    bool is_return)
{
	struct region elsewhere;
	const struct region *region = &elsewhere;
	const struct frame *interpreted;
	uint64_t tag = addr_cache_tag(c, kind, is_return);
	const struct cached_addr *other = addr_cache_other_way(c, addr_cache_slot(c, tag, address));

	if (cached_addr_is(other, tag, address))
		return other->frame;
	count_miss(c);
	if (unlikely(is_python_address(address)) && (interpreted = python_frame(c, address)))
		return interpreted;
	if (kind == CODE_USER) {
		addr_cache_seek_user(c, address);
		region = &c->user;
	} else if (kind == CODE_KERNEL) {
		if (!contains(&c->kernel, address))
			c->kernel = find_kernel_region(c, address);
		region = &c->kernel;
	} else {
		elsewhere = single_address(address, unknown_dso(c, kind));
	}
	if (unlikely(region->dso->info.kind == CODE_JIT))
		return jit_frame(c, address, is_return);
	const struct dso_offset at = offset_in_region(region, address, is_return);
	struct cached_addr found = find_by_offset(c, &at);

	/* A marker must never be found. */
	if (address < (uint64_t)PERF_CONTEXT_MAX && lasts_with_tag(c, kind, region))
		remember(c, tag, address, &found);
	return found.frame;
}
