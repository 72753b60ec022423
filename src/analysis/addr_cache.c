#include "analysis/addr_cache.h"

#include <sys/mman.h>

#include "symbol/jit/jit.h"

static void forget_user_regions(struct addr_cache *f)
{
	f->user.size = 0;
	for (size_t i = 0; i < EARLIER_REGIONS; i++)
		f->earlier[i].size = 0;
}

void addr_cache_enter(struct addr_cache *f, const struct entry *entry)
{
	uint64_t user_serial = entry->maps ? entry->maps->serial : 0;
	uint64_t kernel_serial = entry->kernel ? entry->kernel->serial : 0;

	f->entry = entry;
	if (user_serial != f->user_serial || entry->thread->pid != f->pid)
		forget_user_regions(f);
	if (entry->thread->pid != f->pid)
		f->jit = NULL;
	if (kernel_serial != f->kernel_serial)
		f->kernel.size = 0;
	f->user_serial = user_serial;
	f->kernel_serial = kernel_serial;
	f->pid = entry->thread->pid;
}

void addr_cache_forget_maps(struct addr_cache *f)
{
	forget_user_regions(f);
	f->kernel.size = 0;
}

static const struct dso *unknown_dso(const struct addr_cache *f, enum code_kind kind)
{
	return &f->shared->dsos.unknown[kind].dso;
}

static struct region lone_address(uint64_t address, const struct dso *dso)
{
	return (struct region){ .start = address, .size = 1, .dso = dso };
}

static struct region find_user_region(struct addr_cache *f, uint64_t address)
{
	const struct mapping *mapping = address_space_find(f->entry->maps, address);
	struct reel_error err;

	if (!mapping)
		return lone_address(address, unknown_dso(f, CODE_USER));
	const struct dso_state *state = mapping->file->attachment;
	struct region region = {
		.start = mapping->start,
		.size = mapping->end - mapping->start,
		.bias = mapping->start - mapping->file_offset,
		.dso = &state->dso,
		.is_data = !(mapping->protection & PROT_EXEC),
	};

	if (state->holds_jit_code && !region.is_data) {
		f->jit = f->jit ?: dso_table_jit(&f->shared->dsos, f->pid, &err);
		f->failed |= !f->jit;
		region.dso = f->jit ? &f->jit->dso : region.dso;
		region.bias = 0;
	}
	return region;
}

void addr_cache_seek_user(struct addr_cache *f, uint64_t address)
{
	if (address - f->user.start < f->user.size)
		return;
	for (size_t i = 0; i < EARLIER_REGIONS; i++)
		if (address - f->earlier[i].start < f->earlier[i].size) {
			f->user = f->earlier[i];
			return;
		}
	f->user = find_user_region(f, address);
	if (!f->user.dso->is_unknown)
		f->earlier[f->turn++ % EARLIER_REGIONS] = f->user;
}

static struct region find_kernel_region(struct addr_cache *f, uint64_t address)
{
	const struct mapping *mapping = address_space_find(f->entry->kernel, address);
	const struct dso *image = f->shared->dsos.kernel_image;
	struct symbol symbol;

	if (mapping) {
		uint64_t start = mapping->start, end = mapping->end;

		/* Modules may lie within the image's range. */
		if (mapping->file->kind == MAPPED_KERNEL)
			address_space_gap(f->entry->kernel, address, &start, &end);
		return (struct region){ start, end - start, .dso = mapping->file->attachment };
	}
	if (image && f->entry->kernel && binary_symbol(image->binary, address, &symbol))
		return lone_address(address, image);
	return lone_address(address, unknown_dso(f, CODE_KERNEL));
}

static const struct frame *symbolize_uncached(struct addr_cache *f, const struct code_addr *place)
{
	uintptr_t tag = addr_tag(place->dso, place->is_return, place->is_data);
	const struct frame *frame = frames_at(&f->shared->frames, place);

	f->failed |= !frame;
	if (!frame)
		return f->shared->frames.blocked_frame;
	*addr_cache_slot(f, tag, place->offset) = (struct cached_addr){ tag, place->offset, frame };
	return frame;
}

/* Runtimes reuse addresses, so what is cached is right only while the same function is there. */
static const struct frame *jit_frame(struct addr_cache *f, const struct dso *dso, uint64_t address,
				     bool is_return)
{
	struct jit *jit = dso_state(dso)->jit;
	struct code_addr place = { dso, address };
	struct symbol *symbol = &place.jit_symbol;

	if (!jit_symbol(jit, address - is_return, f->entry->time, symbol) &&
	    !(is_return && jit_symbol(jit, address, f->entry->time, symbol)))
		*symbol = (struct symbol){ 0 };
	uintptr_t tag = addr_tag(dso, false, false);
	const struct cached_addr *slot = addr_cache_slot(f, tag, address);

	if (slot->tag != tag || slot->offset != address)
		return symbolize_uncached(f, &place);
	const struct function *cached = slot->frame->function;
	bool is_same = cached && symbol->name ? cached->start == symbol->start &&
							strcmp(cached->name, symbol->name) == 0
					      : !cached && !symbol->name;

	return is_same ? slot->frame : symbolize_uncached(f, &place);
}

const struct frame *addr_cache_frame(struct addr_cache *f, enum code_kind kind, uint64_t address,
				     bool is_return)
{
	struct region elsewhere = lone_address(address, unknown_dso(f, kind));
	const struct region *region = &elsewhere;

	if (kind == CODE_USER) {
		addr_cache_seek_user(f, address);
		region = &f->user;
	} else if (kind == CODE_KERNEL) {
		if (address - f->kernel.start >= f->kernel.size)
			f->kernel = find_kernel_region(f, address);
		region = &f->kernel;
	}
	if (unlikely(region->dso->kind == CODE_JIT))
		return jit_frame(f, region->dso, address, is_return);
	uintptr_t tag = addr_tag(region->dso, is_return, region->is_data);
	uint64_t offset = address - region->bias;
	const struct cached_addr *slot = addr_cache_slot(f, tag, offset);

	if (likely(slot->tag == tag && slot->offset == offset))
		return slot->frame;
	return symbolize_uncached(
		f, &(struct code_addr){ region->dso, offset, is_return, region->is_data });
}
