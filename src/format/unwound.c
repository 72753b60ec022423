#include "format/unwound.h"

#include <assert.h>

#include "format/encode.h"
#include "format/truncated_stack.h"

enum { MARKER_WORDS = 2 + TRUNCATED_STACK_WORDS };

void attr_drop_stack_dump(struct perf_event_attr *attr)
{
	if (!attr_copies_stack(attr))
		return;
	attr->sample_type &= ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
	attr->sample_regs_user = 0;
	attr->sample_stack_user = 0;
	attr->exclude_callchain_user = false;
}

/* Returns where the user registers start. The stack dump follows them. */
static const uint8_t *start_of_registers(const struct perf_event_attr *attr,
					 const struct sample *sample)
{
	const struct u64_array *last = &sample->callchain;

	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		last = sample->branch_counters.bytes ? &sample->branch_counters : &sample->branches;
	else if (attr->sample_type & PERF_SAMPLE_RAW)
		return sample->raw + sample->raw_size;
	return last->bytes + 8 * last->count;
}

static size_t words_before_user(const struct u64_array *chain)
{
	size_t count = 0;

	while (count < chain->count && u64_at(chain, count) != (uint64_t)PERF_CONTEXT_USER)
		count++;
	return count;
}

static void put_callers(struct buffer *b, struct callers callers)
{
	uint64_t ending[TRUNCATED_STACK_WORDS];

	for (int i = 0; callers.count && i < 2; i++)
		put_u64(b, PERF_CONTEXT_USER);
	uint8_t *words = buffer_extend(b, 8 * callers.count);
	const bool swap = b->swap;

	for (size_t i = 0; words && i < callers.count; i++)
		store_u64(words + 8 * i, callers.addresses[i], swap);
	truncated_stack_encode(callers.truncation_reason, ending);
	for (size_t i = 0; callers.truncation_reason && i < TRUNCATED_STACK_WORDS; i++)
		put_u64(b, ending[i]);
}

static void put_kept_registers(struct buffer *b, const struct registers *registers, uint64_t mask)
{
	uint64_t value;

	if (mask)
		put_u64(b, registers->abi);
	for (; mask; mask &= mask - 1)
		if (register_value(registers, __builtin_ctzll(mask), &value))
			put_u64(b, value);
}

void put_unwound_sample(struct buffer *b, const struct record *record, const struct sample *sample,
			struct callers callers, unsigned too_deep_reason)
{
	const struct u64_array *chain = &sample->callchain;
	const uint8_t *body = record->bytes + RECORD_HEADER_SIZE,
		      *end = record->bytes + record->size;
	const uint8_t *after_chain = chain->bytes + 8 * chain->count;
	const uint8_t *registers = start_of_registers(&record->event->attr, sample);
	size_t dropped = 8 * (2 + sample->user_registers.values.count) +
			 (sample->stack_capacity ? sample->stack_capacity + 8 : 0);
	size_t kept = callers.kept_registers ? 8 + 8 * sample->user_registers.values.count : 0;
	size_t room = (UINT16_MAX - 7 + dropped - kept - record->size) / 8;

	assert(attr_copies_stack(&record->event->attr));
	if (callers.count + MARKER_WORDS > room) {
		callers.count = room - MIN(room, MARKER_WORDS);
		callers.truncation_reason = callers.count ? too_deep_reason : 0;
	}
	size_t start = record_begin(b, RECORD_SAMPLE, record->misc);
	put_bytes(b, body, chain->bytes - body);
	size_t chain_at = b->size;
	put_bytes(b, chain->bytes, 8 * (callers.count ? words_before_user(chain) : chain->count));
	put_callers(b, callers);
	if (!b->failed)
		store_u64(b->data + chain_at - 8, (b->size - chain_at) / 8, b->swap);
	put_bytes(b, after_chain, registers - after_chain);
	put_kept_registers(b, &sample->user_registers, callers.kept_registers);
	put_bytes(b, registers + dropped, end - registers - dropped);
	record_end(b, start);
}
