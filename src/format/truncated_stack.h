/* Encodes in a callchain why the stack was truncated. perf discards a chain with an unknown context
 * marker, but skips known markers that no frame follows. So the chain ends with PERF_CONTEXT_HV and
 * two more markers, which are the reason's digits in base three. Reasons 1 to 8 are the unwinder's
 * `enum stack_end`; 0 means that the chain has no such suffix. */
#pragma once

#include <assert.h>

#include "format/sample.h"

enum { TRUNCATED_STACK_WORDS = 3 };

static const uint64_t truncated_stack_digits[] = { PERF_CONTEXT_HV, PERF_CONTEXT_KERNEL,
						   PERF_CONTEXT_USER };

static inline void truncated_stack_encode(unsigned reason, uint64_t words[TRUNCATED_STACK_WORDS])
{
	assert(reason < 3 * 3);
	words[0] = PERF_CONTEXT_HV;
	words[1] = truncated_stack_digits[reason / 3];
	words[2] = truncated_stack_digits[reason % 3];
}

static inline unsigned truncated_stack_decode(const struct u64_array *chain)
{
	size_t end = chain->count;
	unsigned reason = 0;

	if (likely(end < TRUNCATED_STACK_WORDS ||
		   u64_at(chain, end - TRUNCATED_STACK_WORDS) != (uint64_t)PERF_CONTEXT_HV))
		return 0;
	for (size_t at = end - 2; at < end; at++) {
		unsigned digit = 0;

		while (u64_at(chain, at) != truncated_stack_digits[digit])
			if (++digit == ARRAY_SIZE(truncated_stack_digits))
				return 0;
		reason = reason * 3 + digit;
	}
	return reason;
}
