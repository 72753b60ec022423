/* Decodes the fields of a sample, and the sample_id that ends other kernel records. */
#pragma once

#include "format/event.h"

/* An array of u64 in the writer's byte order. */
struct u64_array {
	const uint8_t *bytes;
	uint64_t count;
	bool swap;
};

static inline uint64_t u64_at(const struct u64_array *words, size_t index)
{
	return load_u64(words->bytes + index * 8, words->swap);
}

struct registers {
	uint64_t abi;  /* PERF_SAMPLE_REGS_ABI_* */
	uint64_t mask; /* one value per bit, lowest first */
	struct u64_array values;
};

/* Absent fields are zero, except pid, tid and cpu (-1) and period (the attr's). */
struct sample {
	uint64_t ip, time, address, id, stream_id, period;
	int32_t pid, tid, cpu;
	struct u64_array read_values;
	struct u64_array callchain; /* innermost first, with PERF_CONTEXT_* markers */
	const uint8_t *raw;
	uint32_t raw_size;
	struct u64_array branches; /* from, to, flags for each; newest first */
	uint64_t branch_hardware_index;
	struct u64_array branch_counters;
	struct registers user_registers, interrupt_registers;
	const uint8_t *stack;
	uint64_t stack_size, stack_capacity; /* dyn_size and size: valid and reserved bytes */
	uint64_t weight, data_source, transaction, physical_address, cgroup;
	uint64_t data_page_size, code_page_size;
	const uint8_t *aux;
	uint64_t aux_size;
};

/* Both of these need only record->event->attr, and return false if the record is too short. */
bool sample_decode(const struct record *record, struct sample *sample);
/* Fills pid, tid, time, id, stream_id and cpu from a kernel record that is not a sample. */
bool sample_id_decode(const struct record *record, struct sample *sample);
/* Returns 0 if the sample has no PERF_SAMPLE_CGROUP. */
uint64_t sample_cgroup(const struct record *record);
size_t sample_id_size(const struct perf_event_attr *attr);

/* One counter of a sample's read values, or of a READ record. Values are running totals. */
struct read_value {
	uint64_t value, id, lost, time_enabled, time_running;
};

/* Consumes the read values that the attr's read_format describes. */
struct u64_array take_read_values(struct cursor *c, const struct perf_event_attr *attr);
/* Returns 1 for a single event, or the number of members for a group. */
size_t read_value_count(const struct perf_event_attr *attr, const struct u64_array *values);
struct read_value read_value_at(const struct perf_event_attr *attr, const struct u64_array *values,
				size_t index);

struct branch {
	uint64_t from, to;
	bool mispredicted, predicted, in_transaction, aborted;
	uint16_t cycles;
	uint8_t type, speculation, new_type, privilege; /* PERF_BR_* */
};

static inline size_t branch_count(const struct sample *sample)
{
	return sample->branches.count / 3;
}

struct branch branch_at(const struct sample *sample, size_t index);

/* `number` is a PERF_REG_* value. Returns false if the sample lacks that register. */
static inline bool register_value(const struct registers *registers, unsigned number,
				  uint64_t *value)
{
	if (!registers->values.count || number >= 64 || !(registers->mask >> number & 1))
		return false;
	*value = u64_at(&registers->values,
			__builtin_popcountll(registers->mask & ((UINT64_C(1) << number) - 1)));
	return true;
}
