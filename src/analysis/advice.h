/* Chooses the remedy for a truncated stack by how it was recorded, and by the runtime that ran. */
#pragma once

#include "symbol/jit/runtime.h"
#include "unwind/unwind.h"

struct entry;
struct sample;
struct stack;

/* The cases in which stack_end_remedy() could not help. */
enum special_end {
	END_OF_LIVE_COPY,
	END_OF_LARGEST_COPY,
	END_IN_BINARY_MISSED_LIVE,
	END_AT_LIVE_DEPTH,
	END_IN_READY_TO_RUN,
	END_IN_JIT_CODE, /* plus the runtime */
	SPECIAL_END_COUNT = END_IN_JIT_CODE + RUNTIME_COUNT,
};

/* Returns SPECIAL_END_COUNT if the usual remedy fits. The stack must be truncated. */
enum special_end special_end_of(const struct entry *entry, const struct sample *fields,
				const struct stack *stack);
enum stack_end special_end_reason(enum special_end special);
const char *special_end_remedy(enum special_end special);

/* Returns the runtime of the entry's process, going by what it has mapped. */
enum jit_runtime runtime_of_entry(const struct entry *entry);
