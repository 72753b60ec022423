/* The fields of a sample, and the trailer that ends other kernel records. */
#pragma once

#include "format/event.h"

/* A run of u64 in the writer's byte order. */
struct words {
	const uint8_t *bytes;
	uint64_t count;
	bool swap;
};

static inline uint64_t word_at(const struct words *words, size_t index)
{
	return load_u64(words->bytes + index * 8, words->swap);
}

struct registers {
	uint64_t abi;  /* PERF_SAMPLE_REGS_ABI_* */
	uint64_t mask; /* one value per bit, lowest first */
	struct words values;
};

/* Absent fields are zero, except pid, tid and cpu (-1) and period (the attr's). */
struct sample {
	uint64_t ip, time, address, id, stream_id, period;
	int32_t pid, tid, cpu;
	struct words read_values;
	struct words callchain; /* innermost first, with PERF_CONTEXT_* markers */
	const uint8_t *raw;
	uint32_t raw_size;
	struct words branches; /* from, to, flags for each; newest first */
	uint64_t branch_hardware_index;
	struct words branch_counters;
	struct registers user_registers, interrupt_registers;
	const uint8_t *stack;
	uint64_t stack_size, stack_capacity; /* the valid bytes, and the room they were given */
	uint64_t weight, data_source, transaction, physical_address, cgroup;
	uint64_t data_page_size, code_page_size;
	const uint8_t *aux;
	uint64_t aux_size;
};

/* Both need only record->event->attr, and are false if the record is too short for it. */
bool sample_decode(const struct record *record, struct sample *sample);
/* Fills pid, tid, time, id, stream_id and cpu from a kernel record that is not a sample. */
bool trailer_decode(const struct record *record, struct sample *sample);
size_t trailer_size(const struct perf_event_attr *attr);
