#include "analysis/numbering.h"

#include "analysis/dso_table.h"

struct kept_stack {
	struct stack stack;
	struct kept_stack *same_hash;
	const struct frame *frames[];
};

uint64_t stack_hash(const struct stack *stack)
{
	return hash_pair(hash_bytes(stack->frames, stack->depth * sizeof *stack->frames),
			 (uintptr_t)stack->leaf);
}

static void cover(struct dso *dso, uint64_t address)
{
	if (dso->start == dso->end)
		dso->start = dso->end = address;
	if (address < dso->start) {
		if (dso->kind == CODE_USER && !dso->is_unknown)
			dso->file_offset = address - dso->bias;
		dso->start = address;
	}
	if (address >= dso->end)
		dso->end = address + (address < UINT64_MAX);
}

/* Workers read the rest of these objects meanwhile, but never what is written here. */
static void number_frame(struct numbering *numbering, const struct frame *frame)
{
	struct function *function = (struct function *)frame->function;
	struct dso *dso = (struct dso *)frame->dso;

	if (frame->id != NOT_NUMBERED)
		return;
	((struct frame *)frame)->id = numbering->frame_count++;
	if (function && function->id == NOT_NUMBERED)
		function->id = numbering->function_count++;
	if (dso->id == NOT_NUMBERED)
		dso->id = numbering->dso_count++;
	cover(dso, frame_address(frame));
}

static struct kept_stack *keep_stack(struct numbering *numbering, const struct stack *stack)
{
	size_t size = stack->depth * sizeof *stack->frames;
	struct kept_stack *kept = arena_alloc(&numbering->storage, sizeof *kept + size);

	if (!kept)
		return NULL;
	kept->stack = *stack;
	kept->stack.id = numbering->stack_count++;
	kept->stack.frames = memcpy(kept->frames, stack->frames, size);
	for (size_t i = 0; i < stack->depth; i++)
		number_frame(numbering, stack->frames[i]);
	for (const struct frame *frame = stack->leaf; frame <= real_frame(stack->leaf); frame++)
		number_frame(numbering, frame);
	return kept;
}

void numbering_expect(const struct numbering *numbering, uint64_t soon, uint64_t later)
{
	const struct map *stacks = &numbering->stacks;

	if (!stacks->slots)
		return;
	const uint8_t *kept = stacks->slots[hash_u64(soon) & stacks->mask].value.pointer;

	for (size_t at = 0; kept && at < 256; at += 64)
		__builtin_prefetch(kept + at);
	__builtin_prefetch(&stacks->slots[hash_u64(later) & stacks->mask]);
}

const struct stack *numbering_stack(struct numbering *numbering, const struct stack *stack,
				    uint64_t hash)
{
	struct kept_stack *first = map_pointer(&numbering->stacks, hash), *kept;

	for (kept = first; kept; kept = kept->same_hash)
		if (kept->stack.depth == stack->depth && kept->stack.leaf == stack->leaf &&
		    memcmp(kept->frames, stack->frames, stack->depth * sizeof *stack->frames) == 0)
			return &kept->stack;
	union map_value *slot = map_insert(&numbering->stacks, hash);

	kept = slot ? keep_stack(numbering, stack) : NULL;
	if (!kept)
		return NULL;
	kept->same_hash = first;
	slot->pointer = kept;
	return &kept->stack;
}

static uint32_t find_thread(struct numbering *numbering, struct thread *thread)
{
	SCOPED_BUFFER key = { 0 };

	put_u64(&key, thread_key(thread->pid, thread->tid));
	put_text(&key, thread->comm);
	if (key.failed || !array_reserve(&numbering->threads, numbering->threads.count + 1))
		return INTERN_NONE;
	uint32_t number = intern_add(&numbering->thread_keys, key.data, key.size);

	if (number == numbering->threads.count)
		numbering->threads.items[numbering->threads.count++] = thread_get(thread);
	return number;
}

uint32_t numbering_thread(struct numbering *numbering, struct thread *thread)
{
	uint64_t key = thread_key(thread->pid, thread->tid);
	union map_value *recent = map_find(&numbering->recent_threads, key);
	struct thread **kept = recent ? &numbering->threads.items[recent->number] : NULL;

	if (likely(kept && (*kept == thread || strcmp((*kept)->comm, thread->comm) == 0)))
		return recent->number;
	uint32_t number = find_thread(numbering, thread);

	recent = number == INTERN_NONE ? NULL : map_insert(&numbering->recent_threads, key);
	return recent ? recent->number = number : INTERN_NONE;
}

void numbering_free(struct numbering *numbering)
{
	array_for (thread, &numbering->threads)
		thread_put(*thread);
	array_free(&numbering->threads);
	intern_free(&numbering->thread_keys);
	map_free(&numbering->recent_threads);
	map_free(&numbering->stacks);
	arena_free(&numbering->storage);
}
