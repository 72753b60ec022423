/* Holds the Python stacks until a worker has unwound their samples, and merges the two. One thread
 * adds stacks, and any thread may merge. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
#include "capture/python/cpython.h"
#include "format/sample.h"
#include "unwind/unwind.h"

struct python_stack {
	struct python_stack_message message;
	uint64_t round; /* in which it was read */
	/* Each frame's value is its address; see format/python_frames.h. */
	struct python_entry entries[];
};

struct python_stacks {
	pthread_mutex_t lock;
	struct map by_tid;
};

#define PYTHON_STACKS_EMPTY ((struct python_stacks){ .lock = PTHREAD_MUTEX_INITIALIZER })

/* Takes the stack, which is from malloc, even if memory runs out. */
bool python_stacks_add(struct python_stacks *stacks, struct python_stack *stack);
/* Returns the sample's stack, or NULL. It lasts until its round is dropped. */
const struct python_stack *python_stacks_find(struct python_stacks *stacks,
					      const struct sample *sample);
/* Frees the stacks of the rounds before this one. */
void python_stacks_drop(struct python_stacks *stacks, uint64_t round);
void python_stacks_free(struct python_stacks *stacks);

/* The C frames of a sample, innermost first. */
struct native_stack {
	const uint64_t *addresses, *stack_pointers;
	size_t count;
	enum stack_end end;
	const struct cpython *cpython; /* whose code is among them, or NULL */
	uint64_t cpython_origin;       /* an address in that code, less its file offset */
};

size_t native_stack_count_evals(const struct native_stack *native);
/* Makes each Python frame a caller of the C frame that runs it. `merged` needs room for both
 * stacks. Returns the count, and may change native->end. */
size_t python_stack_merge(const struct python_stack *python, struct native_stack *native,
			  uint64_t *merged);
