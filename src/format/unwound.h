/* Rewrites a sample, replacing its user registers and stack dump with the unwound callers. These
 * are appended to the callchain after two PERF_CONTEXT_USER markers. perf treats the two as one. To
 * us, the second means that each address points into its instruction and is not a return
 * address. */
#pragma once

#include "base/buffer.h"
#include "format/sample.h"

static inline bool attr_copies_stack(const struct perf_event_attr *attr)
{
	const uint64_t needed =
		PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;

	return (attr->sample_type & needed) == needed;
}

/* Updates an attr with stack dumps to describe put_unwound_sample's output. Ignores other attrs. */
void attr_drop_stack_dump(struct perf_event_attr *attr);

struct callers {
	const uint64_t *addresses; /* innermost first */
	size_t count;
	unsigned truncation_reason; /* as in truncated_stack.h */
	uint64_t kept_registers;    /* a mask of the user registers to leave in the sample */
};

/* `sample` is the decoded record, whose attr must have stack dumps. With no callers, the chain is
 * unchanged. If the callers overflow a record, the stack is truncated with `too_deep_reason`. */
void put_unwound_sample(struct buffer *b, const struct record *record, const struct sample *sample,
			struct callers callers, unsigned too_deep_reason);
