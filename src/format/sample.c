#include "format/sample.h"

#include "format/attr.h"

#define BRANCH_HAS_COUNTERS (UINT64_C(1) << 19)

/* The fields that follow the user stack dump. Few recordings have any. */
#define LATE_FIELDS                                                                 \
	(PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION | \
	 PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP |       \
	 PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE | PERF_SAMPLE_AUX)

static inline struct u64_array take_words(struct cursor *c, uint64_t count, size_t words_each)
{
	const uint8_t *bytes = take_array(c, count, 8 * words_each);

	return (struct u64_array){
		.bytes = bytes,
		.count = bytes ? count * words_each : 0,
		.swap = c->swap,
	};
}

static inline uint64_t take_u64_if(struct cursor *c, uint64_t present)
{
	return present ? take_u64(c) : 0;
}

static inline void take_thread(struct cursor *c, uint64_t fields, struct sample *sample)
{
	sample->pid = fields & PERF_SAMPLE_TID ? (int32_t)take_u32(c) : -1;
	sample->tid = fields & PERF_SAMPLE_TID ? (int32_t)take_u32(c) : -1;
}

static inline int32_t take_cpu(struct cursor *c, uint64_t fields)
{
	const uint8_t *pair = fields & PERF_SAMPLE_CPU ? take_bytes(c, 8) : NULL;

	return pair ? (int32_t)load_u32(pair, c->swap) : -1;
}

static size_t time_words(uint64_t format)
{
	return !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
	       !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);
}

static size_t counter_words(uint64_t format)
{
	return 1 + !!(format & PERF_FORMAT_ID) + !!(format & PERF_FORMAT_LOST);
}

static inline struct u64_array take_counters(struct cursor *c, uint64_t format)
{
	size_t start = c->at;
	uint64_t count = format & PERF_FORMAT_GROUP ? take_u64(c) : 1;

	take_array(c, time_words(format), 8);
	take_array(c, count, 8 * counter_words(format));
	return (struct u64_array){
		.bytes = c->data + start,
		.count = c->failed ? 0 : (c->at - start) / 8,
		.swap = c->swap,
	};
}

struct u64_array take_read_values(struct cursor *c, const struct perf_event_attr *attr)
{
	return take_counters(c, attr->read_format);
}

size_t read_value_count(const struct perf_event_attr *attr, const struct u64_array *values)
{
	if (!values->count)
		return 0;
	return attr->read_format & PERF_FORMAT_GROUP ? u64_at(values, 0) : 1;
}

struct read_value read_value_at(const struct perf_event_attr *attr, const struct u64_array *values,
				size_t index)
{
	struct cursor c = cursor_over(values->bytes, values->count * 8, values->swap);
	uint64_t format = attr->read_format;
	struct read_value counter = { .value = take_u64(&c) }; /* in a group, the member count */

	counter.time_enabled = take_u64_if(&c, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
	counter.time_running = take_u64_if(&c, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	if (format & PERF_FORMAT_GROUP) {
		take_array(&c, index, 8 * counter_words(format));
		counter.value = take_u64(&c);
	}
	counter.id = take_u64_if(&c, format & PERF_FORMAT_ID);
	counter.lost = take_u64_if(&c, format & PERF_FORMAT_LOST);
	return counter;
}

struct branch branch_at(const struct sample *sample, size_t index)
{
	const struct u64_array *words = &sample->branches;
	uint64_t flags = u64_at(words, 3 * index + 2);

	return (struct branch){
		.from = u64_at(words, 3 * index),
		.to = u64_at(words, 3 * index + 1),
		.mispredicted = bit_field(flags, 0, 1, words->swap),
		.predicted = bit_field(flags, 1, 1, words->swap),
		.in_transaction = bit_field(flags, 2, 1, words->swap),
		.aborted = bit_field(flags, 3, 1, words->swap),
		.cycles = bit_field(flags, 4, 16, words->swap),
		.type = bit_field(flags, 20, 4, words->swap),
		.speculation = bit_field(flags, 24, 2, words->swap),
		.new_type = bit_field(flags, 26, 4, words->swap),
		.privilege = bit_field(flags, 30, 3, words->swap),
	};
}

static inline void take_branches(struct cursor *c, uint64_t kinds, struct sample *sample)
{
	uint64_t count = take_u64(c);

	sample->branch_hardware_index = take_u64_if(c, kinds & PERF_SAMPLE_BRANCH_HW_INDEX);
	sample->branches = take_words(c, count, 3);
	sample->branch_counters =
		kinds & BRANCH_HAS_COUNTERS ? take_words(c, count, 1) : (struct u64_array){ 0 };
}

static inline struct registers take_registers(struct cursor *c, uint64_t mask)
{
	uint64_t abi = take_u64(c);

	if (abi == PERF_SAMPLE_REGS_ABI_NONE)
		return (struct registers){ 0 };
	return (struct registers){
		.abi = abi,
		.mask = mask,
		.values = take_words(c, __builtin_popcountll(mask), 1),
	};
}

static inline void take_stack(struct cursor *c, struct sample *sample)
{
	sample->stack_capacity = take_u64(c);
	sample->stack = sample->stack_capacity ? take_bytes(c, sample->stack_capacity) : NULL;
	uint64_t used = take_u64_if(c, sample->stack_capacity);
	sample->stack_size = MIN(used, sample->stack_capacity);
}

static inline void take_late_fields(struct cursor *c, const struct perf_event_attr *attr,
				    struct sample *sample)
{
	uint64_t fields = attr->sample_type;

	sample->weight = take_u64_if(c, fields & PERF_SAMPLE_WEIGHT_TYPE);
	sample->data_source = take_u64_if(c, fields & PERF_SAMPLE_DATA_SRC);
	sample->transaction = take_u64_if(c, fields & PERF_SAMPLE_TRANSACTION);
	if (fields & PERF_SAMPLE_REGS_INTR)
		sample->interrupt_registers = take_registers(c, attr->sample_regs_intr);
	sample->physical_address = take_u64_if(c, fields & PERF_SAMPLE_PHYS_ADDR);
	sample->cgroup = take_u64_if(c, fields & PERF_SAMPLE_CGROUP);
	sample->data_page_size = take_u64_if(c, fields & PERF_SAMPLE_DATA_PAGE_SIZE);
	sample->code_page_size = take_u64_if(c, fields & PERF_SAMPLE_CODE_PAGE_SIZE);
	if (fields & PERF_SAMPLE_AUX) {
		sample->aux_size = take_u64(c);
		sample->aux = take_bytes(c, sample->aux_size);
	}
}

/* Clears the sample in pieces that compile to vector stores. For a single memset, GCC emits `rep
 * stos`, which takes longer than the rest of decoding. */
static inline void clear_sample(struct sample *sample)
{
	enum { PIECE = 64 };

#pragma GCC unroll 8
	for (size_t at = 0; at < sizeof *sample; at += PIECE)
		memset((char *)sample + at, 0, MIN((size_t)PIECE, sizeof *sample - at));
}

static ALWAYS_INLINE void take_fixed_fields(struct cursor *c, const struct perf_event_attr *attr,
					    struct sample *sample)
{
	uint64_t fields = attr->sample_type;

	sample->id = take_u64_if(c, fields & PERF_SAMPLE_IDENTIFIER);
	sample->ip = take_u64_if(c, fields & PERF_SAMPLE_IP);
	take_thread(c, fields, sample);
	sample->time = take_u64_if(c, fields & PERF_SAMPLE_TIME);
	sample->address = take_u64_if(c, fields & PERF_SAMPLE_ADDR);
	if (fields & PERF_SAMPLE_ID)
		sample->id = take_u64(c);
	sample->stream_id = take_u64_if(c, fields & PERF_SAMPLE_STREAM_ID);
	sample->cpu = take_cpu(c, fields);
	sample->period = fields & PERF_SAMPLE_PERIOD ? take_u64(c) : attr->sample_period;
}

static ALWAYS_INLINE void take_other_fields(struct cursor *c, const struct perf_event_attr *attr,
					    struct sample *sample)
{
	uint64_t fields = attr->sample_type;

	if (fields & PERF_SAMPLE_READ)
		sample->read_values = take_counters(c, attr->read_format);
	if (fields & PERF_SAMPLE_CALLCHAIN)
		sample->callchain = take_words(c, take_u64(c), 1);
	if (fields & PERF_SAMPLE_RAW) {
		sample->raw_size = take_u32(c);
		sample->raw = take_bytes(c, sample->raw_size);
	}
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		take_branches(c, attr->branch_sample_type, sample);
	if (fields & PERF_SAMPLE_REGS_USER)
		sample->user_registers = take_registers(c, attr->sample_regs_user);
	if (fields & PERF_SAMPLE_STACK_USER)
		take_stack(c, sample);
	if (fields & LATE_FIELDS)
		take_late_fields(c, attr, sample);
}

bool sample_decode(const struct record *record, struct sample *sample)
{
	clear_sample(sample);
	if (unlikely(!record->event))
		return false;
	struct cursor c = record_body(record);

	take_fixed_fields(&c, &record->event->attr, sample);
	take_other_fields(&c, &record->event->attr, sample);
	return !c.failed;
}

size_t sample_id_size(const struct perf_event_attr *attr)
{
	const uint64_t fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
				PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;

	return attr->sample_id_all ? 8 * __builtin_popcountll(attr->sample_type & fields) : 0;
}

uint64_t sample_cgroup(const struct record *record)
{
	struct sample sample;

	return sample_decode(record, &sample) ? sample.cgroup : 0;
}

bool sample_id_decode(const struct record *record, struct sample *sample)
{
	clear_sample(sample);
	sample->pid = sample->tid = sample->cpu = -1;
	if (!record->event)
		return false;
	const struct perf_event_attr *attr = &record->event->attr;
	uint64_t fields = attr->sample_id_all ? attr->sample_type : 0;
	struct cursor c = record_body(record);

	if (!take_bytes(&c, cursor_left(&c) - sample_id_size(attr)))
		return false;
	take_thread(&c, fields, sample);
	sample->time = take_u64_if(&c, fields & PERF_SAMPLE_TIME);
	sample->id = take_u64_if(&c, fields & PERF_SAMPLE_ID);
	sample->stream_id = take_u64_if(&c, fields & PERF_SAMPLE_STREAM_ID);
	sample->cpu = take_cpu(&c, fields);
	if (fields & PERF_SAMPLE_IDENTIFIER)
		sample->id = take_u64(&c);
	return true;
}
