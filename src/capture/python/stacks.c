#include "capture/python/stacks.h"

#include "base/lock.h"

/* An old kernel reads its clock for the sample this soon after the BPF program did. */
#define MAX_DELAY_NS (200 * UINT64_C(1000))

/* A thread is on one CPU at a time, so its stacks arrive in order of time. */
typedef ARRAY(struct python_stack *) stack_list;

bool python_stacks_add(struct python_stacks *stacks, struct python_stack *stack)
{
	GUARD(&stacks->lock);
	union map_value *slot = map_insert(&stacks->by_tid, stack->message.tid);
	stack_list *list = slot ? slot->pointer = slot->pointer ?: calloc(1, sizeof *list) : NULL;

	if (list && array_push(list, stack))
		return true;
	free(stack);
	return false;
}

const struct python_stack *python_stacks_find(struct python_stacks *stacks,
					      const struct sample *sample)
{
	GUARD(&stacks->lock);
	const stack_list *list = map_pointer(&stacks->by_tid, (uint32_t)sample->tid);
	size_t low = 0, high = list ? list->count : 0;

	if (!high)
		return NULL;
	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		*(list->items[middle]->message.time <= sample->time ? &low : &high) = middle;
	}
	const struct python_stack_message *found = &list->items[low]->message;

	return sample->time - found->time <= (found->has_sample_time ? 0 : MAX_DELAY_NS)
		       ? list->items[low]
		       : NULL;
}

/* Returns how many stacks are left. */
static size_t drop_before(stack_list *list, uint64_t round)
{
	size_t kept = 0;

	array_for (stack, list) {
		if ((*stack)->round < round)
			free(*stack);
		else
			list->items[kept++] = *stack;
	}
	if (!(list->count = kept))
		array_free(list);
	return kept;
}

void python_stacks_drop(struct python_stacks *stacks, uint64_t round)
{
	ARRAY(uint64_t) idle = { 0 };

	GUARD(&stacks->lock);
	map_for (entry, &stacks->by_tid) {
		if (entry->value.pointer && drop_before(entry->value.pointer, round))
			continue;
		free(MOVE(entry->value.pointer));
		/* If the push fails, the key is only kept until the next call. */
		(void)array_push(&idle, entry->key);
	}
	array_for (tid, &idle)
		map_remove(&stacks->by_tid, *tid);
	array_free(&idle);
	map_shrink(&stacks->by_tid);
}

void python_stacks_free(struct python_stacks *stacks)
{
	python_stacks_drop(stacks, UINT64_MAX);
	map_free(&stacks->by_tid);
}

static bool is_eval(const struct native_stack *native, size_t index)
{
	return native->cpython &&
	       cpython_is_in_eval(native->cpython,
				  native->addresses[index] - native->cpython_origin);
}

size_t native_stack_count_evals(const struct native_stack *native)
{
	size_t count = 0;

	for (size_t i = 0; i < native->count; i++)
		count += is_eval(native, i);
	return count;
}

struct stack_merge {
	const struct python_stack *python;
	const struct native_stack *native;
	size_t next_entry, next_native; /* how many of each have been used */
	uint64_t *out;
};

static void use_native_frames(struct stack_merge *m, size_t end)
{
	while (m->next_native < end)
		*m->out++ = m->native->addresses[m->next_native++];
}

static void use_entries(struct stack_merge *m, size_t end)
{
	for (; m->next_entry < end; m->next_entry++)
		if (!m->python->entries[m->next_entry].is_call_from_c)
			*m->out++ = m->python->entries[m->next_entry].value;
}

/* If there is none, this uses all the C frames. */
static void use_through_next_eval(struct stack_merge *m)
{
	size_t at = m->next_native;

	while (at < m->native->count && !is_eval(m->native, at))
		at++;
	use_native_frames(m, MIN(at + 1, m->native->count));
}

/* Up to 3.10, each Python frame has a call of the eval function to itself. */
static void merge_by_count(struct stack_merge *m)
{
	const struct python_stack_message *message = &m->python->message;
	size_t evals = native_stack_count_evals(m->native);

	/* The innermost call may not have pushed its frame yet, or may have popped it. */
	for (; !message->is_too_deep && evals > message->count; evals--)
		use_through_next_eval(m);
	while (m->next_entry < message->count) {
		use_through_next_eval(m);
		use_entries(m, m->next_entry + 1);
	}
}

/* From 3.11, one call runs many frames. Their run ends with an address among that call's locals,
 * which lie between its stack pointer and its caller's. */
static void merge_by_address(struct stack_merge *m)
{
	const struct native_stack *native = m->native;
	size_t count = m->python->message.count;

	for (size_t i = 0; i < count; i++) {
		const struct python_entry *entry = &m->python->entries[i];
		size_t end = m->next_native;

		if (!entry->is_call_from_c)
			continue;
		while (end < native->count && (!end || native->stack_pointers[end] <= entry->value))
			end++;
		use_native_frames(m, end);
		use_entries(m, i + 1);
	}
	if (m->next_entry < count) {
		use_through_next_eval(m);
		use_entries(m, count);
	}
}

size_t python_stack_merge(const struct python_stack *python, struct native_stack *native,
			  uint64_t *merged)
{
	struct stack_merge m = { .python = python, .native = native, .out = merged };

	if (python->message.minor <= 10)
		merge_by_count(&m);
	else
		merge_by_address(&m);
	/* The C frames that remain would pass for the callers of the last Python frame. */
	if (python->message.is_too_deep)
		native->end = STACK_TOO_DEEP;
	else
		use_native_frames(&m, native->count);
	return m.out - merged;
}
