/* One event's samples as Perfetto's perf samples, with their stacks interned. */
#pragma once

#include "analysis/sample.h"

/* Zeroed means empty. */
struct sample_sequence {
	bool has_begun;
	ARRAY(uint64_t) count_by_cpu;

	/* What the sequence has defined. Each id is the number in its table plus one. */
	struct intern names, stacks;
	size_t stack_bytes;
	struct map mappings, frames; /* by serial */
	ARRAY(uint32_t) key;
};

/* A failure marks `out`. */
void put_perf_sample(struct buffer *b, struct sample_sequence *s,
		     const struct resolved_sample *sample);
/* Roughly the bytes that its tables take. */
size_t sample_sequence_size(const struct sample_sequence *sequence);
/* Frees the tables. The next sample starts the sequence's definitions again. */
void sample_sequence_forget(struct sample_sequence *sequence);
void sample_sequence_free(struct sample_sequence *sequence);
