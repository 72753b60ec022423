/* Keeps each distinct stack and thread, and numbers them and all they refer to in order of arrival.
 * Only the thread that delivers uses this. Zeroed means empty. */
#pragma once

#include "analysis/analysis.h"
#include "base/intern.h"

struct numbering {
	struct map stacks; /* by hash */
	struct intern thread_keys;
	ARRAY(struct thread *) threads;
	struct map recent_threads; /* by thread_key(): the number that it had last */
	uint32_t stack_count, frame_count, function_count, dso_count;
	struct arena storage;
};

/* Any thread may call this. */
uint64_t stack_hash(const struct stack *stack);

/* The lasting copy of the stack; NULL when memory runs out. */
const struct stack *numbering_stack(struct numbering *numbering, const struct stack *stack,
				    uint64_t hash);
/* Hints that stacks with these hashes are coming: finding one takes two trips to memory. */
void numbering_expect(const struct numbering *numbering, uint64_t soon, uint64_t later);
/* The thread's index in `threads`; INTERN_NONE when memory runs out. */
uint32_t numbering_thread(struct numbering *numbering, struct thread *thread);
void numbering_free(struct numbering *numbering);
