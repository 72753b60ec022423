#include "profile/finder.h"

#include <sys/mman.h>

#include "symbol/jit.h"

static void forget_user_regions(struct finder *f)
{
	f->user.size = 0;
	for (size_t i = 0; i < EARLIER_REGIONS; i++)
		f->earlier[i].size = 0;
}

void finder_enter(struct finder *f, const struct entry *entry)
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

void finder_forget_maps(struct finder *f)
{
	forget_user_regions(f);
	f->kernel.size = 0;
}

static const struct module *unknown_module(const struct finder *f, enum code_kind kind)
{
	return &f->shared->modules.unknown[kind].module;
}

static struct region lone_address(uint64_t address, const struct module *module)
{
	return (struct region){ .start = address, .size = 1, .module = module };
}

static struct region find_user_region(struct finder *f, uint64_t address)
{
	const struct mapping *mapping = address_space_find(f->entry->maps, address);
	struct reel_error err;

	if (!mapping)
		return lone_address(address, unknown_module(f, CODE_USER));
	const struct module_state *state = mapping->file->attachment;
	struct region region = {
		.start = mapping->start,
		.size = mapping->end - mapping->start,
		.bias = mapping->start - mapping->file_offset,
		.module = &state->module,
		.is_data = !(mapping->protection & PROT_EXEC),
	};

	if (state->holds_jit_code && !region.is_data) {
		f->jit = f->jit ?: modules_jit(&f->shared->modules, f->pid, &err);
		f->failed |= !f->jit;
		region.module = f->jit ? &f->jit->module : region.module;
		region.bias = 0;
	}
	return region;
}

void finder_seek_user(struct finder *f, uint64_t address)
{
	if (address - f->user.start < f->user.size)
		return;
	for (size_t i = 0; i < EARLIER_REGIONS; i++)
		if (address - f->earlier[i].start < f->earlier[i].size) {
			f->user = f->earlier[i];
			return;
		}
	f->user = find_user_region(f, address);
	if (!f->user.module->is_unknown)
		f->earlier[f->turn++ % EARLIER_REGIONS] = f->user;
}

static struct region find_kernel_region(struct finder *f, uint64_t address)
{
	const struct mapping *mapping = address_space_find(f->entry->kernel, address);
	const struct module *image = f->shared->modules.kernel_image;
	struct symbol symbol;

	if (mapping) {
		uint64_t start = mapping->start, end = mapping->end;

		/* Modules may lie within the image's range. */
		if (mapping->file->kind == MAPPED_KERNEL)
			address_space_gap(f->entry->kernel, address, &start, &end);
		return (struct region){ start, end - start, .module = mapping->file->attachment };
	}
	if (image && f->entry->kernel && binary_symbol(image->binary, address, &symbol))
		return lone_address(address, image);
	return lone_address(address, unknown_module(f, CODE_KERNEL));
}

static const struct frame *name_anew(struct finder *f, const struct place *place)
{
	uintptr_t tag = place_tag(place->module, place->is_return, place->is_data);
	const struct frame *frame = frames_at(&f->shared->frames, place);

	f->failed |= !frame;
	if (!frame)
		return f->shared->frames.blocked_frame;
	*finder_slot(f, tag, place->offset) = (struct cached_place){ tag, place->offset, frame };
	return frame;
}

/* Runtimes reuse addresses, so what is cached is right only while the same function is there. */
static const struct frame *jit_frame(struct finder *f, const struct module *module,
				     uint64_t address, bool is_return)
{
	struct jit *jit = module_state(module)->jit;
	struct place place = { module, address };
	struct symbol *symbol = &place.jit_symbol;

	if (!jit_symbol(jit, address - is_return, f->entry->time, symbol) &&
	    !(is_return && jit_symbol(jit, address, f->entry->time, symbol)))
		*symbol = (struct symbol){ 0 };
	uintptr_t tag = place_tag(module, false, false);
	const struct cached_place *slot = finder_slot(f, tag, address);

	if (slot->tag != tag || slot->offset != address)
		return name_anew(f, &place);
	const struct function *cached = slot->frame->function;
	bool is_same = cached && symbol->name ? cached->start == symbol->start &&
							strcmp(cached->name, symbol->name) == 0
					      : !cached && !symbol->name;

	return is_same ? slot->frame : name_anew(f, &place);
}

const struct frame *finder_frame(struct finder *f, enum code_kind kind, uint64_t address,
				 bool is_return)
{
	struct region elsewhere = lone_address(address, unknown_module(f, kind));
	const struct region *region = &elsewhere;

	if (kind == CODE_USER) {
		finder_seek_user(f, address);
		region = &f->user;
	} else if (kind == CODE_KERNEL) {
		if (address - f->kernel.start >= f->kernel.size)
			f->kernel = find_kernel_region(f, address);
		region = &f->kernel;
	}
	if (unlikely(region->module->kind == CODE_JIT))
		return jit_frame(f, region->module, address, is_return);
	uintptr_t tag = place_tag(region->module, is_return, region->is_data);
	uint64_t offset = address - region->bias;
	const struct cached_place *slot = finder_slot(f, tag, offset);

	if (likely(slot->tag == tag && slot->offset == offset))
		return slot->frame;
	return name_anew(f, &(struct place){ region->module, offset, is_return, region->is_data });
}
