/* A sample whose registers and copy of the stack have been replaced by the callers found in them.
 *
 * They join the callchain after two PERF_CONTEXT_USER markers. perf takes those for one; to us the
 * second says that each address lies inside its instruction, and is no return address. */
#pragma once

#include "base/buffer.h"
#include "format/sample.h"

static inline bool attr_copies_stack(const struct perf_event_attr *attr)
{
	const uint64_t needed =
		PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;

	return (attr->sample_type & needed) == needed;
}

/* Makes such an attr describe the samples that put_unwound_sample makes, and leaves any other. */
void attr_drop_stack_copy(struct perf_event_attr *attr);

struct callers {
	const uint64_t *addresses; /* innermost first */
	size_t count;
	unsigned short_reason; /* as in truncated_stack.h */
};

/* The record's attr copies the stack, and the sample is the record decoded. With no callers, the
 * chain stays as it is. Callers that do not fit a record are left out, for `too_deep_reason`. */
void put_unwound_sample(struct buffer *b, const struct record *record, const struct sample *sample,
			struct callers callers, unsigned too_deep_reason);
