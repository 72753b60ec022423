#include "view/dump.h"

#include <inttypes.h>

#include "base/digits.h"
#include "view/fields.h"
#include "view/record_text.h"

static void put_hex_lines(struct buffer *b, const uint8_t *bytes, size_t size)
{
	enum { PER_LINE = 16 };

	for (size_t at = 0; at < size; at += PER_LINE) {
		size_t count = MIN(size - at, (size_t)PER_LINE);

		put_text(b, ".  ");
		put_hex_digits(b, at, MAX(hex_length(at), 4));
		put_text(b, ": ");
		for (size_t i = 0; i < count; i++) {
			put_u8(b, ' ');
			put_hex_digits(b, bytes[at + i], 2);
		}
		put_repeated(b, ' ', 3 * (PER_LINE - count) + 2);
		for (size_t i = at; i < at + count; i++)
			put_u8(b, bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] : '.');
		put_u8(b, '\n');
	}
}

static void put_index(struct buffer *b, size_t index)
{
	put_text(b, index < 10 ? ".....  " : "..... ");
	put_decimal(b, index);
	put_text(b, ": ");
}

static void put_callchain(struct buffer *b, const struct u64_array *chain)
{
	put_text(b, "... FP chain: nr:");
	put_decimal(b, chain->count);
	put_u8(b, '\n');
	for (size_t i = 0; i < chain->count; i++) {
		put_index(b, i);
		put_hex_digits(b, u64_at(chain, i), 16);
		put_u8(b, '\n');
	}
}

static void put_branches(struct buffer *b, const struct sample *sample, uint64_t kinds)
{
	put_format(b, "... branch stack: nr:%zu", branch_count(sample));
	if (kinds & PERF_SAMPLE_BRANCH_HW_INDEX)
		put_format(b, " hw_idx:%" PRId64, (int64_t)sample->branch_hardware_index);
	put_u8(b, '\n');
	for (size_t i = 0; i < branch_count(sample); i++) {
		struct branch branch = branch_at(sample, i);

		put_index(b, i);
		put_format(b, "%016" PRIx64 " -> %016" PRIx64 " %u cycles %c%c%c%c type %u",
			   branch.from, branch.to, branch.cycles, branch.mispredicted ? 'M' : ' ',
			   branch.predicted ? 'P' : ' ', branch.aborted ? 'A' : ' ',
			   branch.in_transaction ? 'T' : ' ', branch.type);
		if (sample->branch_counters.count)
			put_format(b, " counters %#" PRIx64, u64_at(&sample->branch_counters, i));
		put_u8(b, '\n');
	}
}

static void put_registers(struct buffer *b, const char *kind, const struct registers *registers)
{
	uint64_t mask = registers->mask;

	if (registers->abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	put_format(b, "... %s regs: mask %#" PRIx64 " ABI %s\n", kind, mask,
		   registers->abi == PERF_SAMPLE_REGS_ABI_32 ? "32-bit" : "64-bit");
	for (size_t i = 0; i < registers->values.count; i++, mask &= mask - 1)
		put_format(b, ".... reg%-2d 0x%016" PRIx64 "\n", __builtin_ctzll(mask),
			   u64_at(&registers->values, i));
}

static void put_read_values(struct buffer *b, const struct perf_event_attr *attr,
			    const struct u64_array *values)
{
	size_t count = read_value_count(attr, values);

	put_text(b, "... sample_read:\n");
	for (size_t i = 0; i < count; i++) {
		struct read_value counter = read_value_at(attr, values, i);

		if (i == 0 && attr->read_format & PERF_FORMAT_TOTAL_TIME_ENABLED)
			put_format(b, "...... time enabled %016" PRIx64 "\n", counter.time_enabled);
		if (i == 0 && attr->read_format & PERF_FORMAT_TOTAL_TIME_RUNNING)
			put_format(b, "...... time running %016" PRIx64 "\n", counter.time_running);
		if (i == 0 && attr->read_format & PERF_FORMAT_GROUP)
			put_format(b, ".... group nr %zu\n", count);
		put_format(b, "..... id %016" PRIx64 ", value %016" PRIx64, counter.id,
			   counter.value);
		if (attr->read_format & PERF_FORMAT_LOST)
			put_format(b, ", lost %" PRIu64, counter.lost);
		put_u8(b, '\n');
	}
}

static void put_value(struct buffer *b, uint64_t is_present, const char *label, uint64_t value)
{
	if (!is_present)
		return;
	put_text(b, label);
	if (ends_with(label, "0x"))
		put_hex(b, value);
	else
		put_decimal(b, value);
	put_u8(b, '\n');
}

static void put_sample_values(struct buffer *b, uint64_t fields, const struct sample *s)
{
	if (fields & PERF_SAMPLE_WEIGHT_STRUCT)
		put_format(b, "... weight: %" PRIu32 ",0x%x,0x%x\n", (uint32_t)s->weight,
			   (uint16_t)(s->weight >> 32), (uint16_t)(s->weight >> 48));
	put_value(b, fields & PERF_SAMPLE_WEIGHT, "... weight: ", s->weight);
	put_value(b, fields & PERF_SAMPLE_DATA_SRC, " . data_src: 0x", s->data_source);
	put_value(b, fields & PERF_SAMPLE_TRANSACTION, "... transaction: 0x", s->transaction);
	put_value(b, fields & PERF_SAMPLE_PHYS_ADDR, " .. phys_addr: 0x", s->physical_address);
	put_value(b, fields & PERF_SAMPLE_CGROUP, "... cgroup: ", s->cgroup);
	put_value(b, fields & PERF_SAMPLE_DATA_PAGE_SIZE,
		  " .. data page size: ", s->data_page_size);
	put_value(b, fields & PERF_SAMPLE_CODE_PAGE_SIZE,
		  " .. code page size: ", s->code_page_size);
	put_value(b, fields & PERF_SAMPLE_AUX, "... aux: size ", s->aux_size);
	put_value(b, fields & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER), "... id: ", s->id);
	put_value(b, fields & PERF_SAMPLE_STREAM_ID, "... stream_id: ", s->stream_id);
}

static void put_sample_details(struct buffer *b, const struct event *event,
			       const struct sample *sample)
{
	uint64_t fields = event->attr.sample_type;

	if (fields & PERF_SAMPLE_CALLCHAIN)
		put_callchain(b, &sample->callchain);
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		put_branches(b, sample, event->attr.branch_sample_type);
	put_registers(b, "user", &sample->user_registers);
	put_registers(b, "intr", &sample->interrupt_registers);
	put_value(b, fields & PERF_SAMPLE_STACK_USER, "... ustack: size ", sample->stack_size);
	if (fields & PERF_SAMPLE_READ)
		put_read_values(b, &event->attr, &sample->read_values);
	put_value(b, fields & PERF_SAMPLE_RAW, "... raw: size ", sample->raw_size);
	put_hex_lines(b, sample->raw, sample->raw_size);
	put_sample_values(b, fields, sample);
	put_text(b, "... event: ");
	put_name(b, event->name);
	put_u8(b, '\n');
}

/* Consumes a u64 count and that many entries, and appends a line for each. */
static void put_entries(struct buffer *b, struct cursor c, size_t entry_size, const char *pattern)
{
	for (uint64_t left = take_u64(&c); left && cursor_left(&c) >= entry_size; left--) {
		struct cursor entry = take_part(&c, entry_size);

		put_fields(b, pattern, &entry);
		put_u8(b, '\n');
	}
}

static void put_lists(struct buffer *b, const struct record *record)
{
	struct cursor c = record_body(record);
	struct u64_array values;

	switch (record->type) {
	case RECORD_READ:
		take_u64(&c);
		if (record->event && (values = take_read_values(&c, &record->event->attr)).count)
			put_read_values(b, &record->event->attr, &values);
		return;
	case RECORD_NAMESPACES:
		take_u64(&c);
		return put_entries(b, c, 16, "... dev: %U  inode: %X");
	case RECORD_CALLCHAIN_DEFERRED:
		take_u64(&c);
		return put_entries(b, c, 8, "..... %X");
	case RECORD_ID_INDEX:
		return put_entries(b, c, 32, "... id: %U  idx: %U  cpu: %D  tid: %D");
	case RECORD_THREAD_MAP:
		return put_entries(b, c, 24, "... thread: %D %s");
	case RECORD_STAT_CONFIG:
		return put_entries(b, c, 16, "... tag: %U  value: %U");
	case RECORD_SIMPLEPERF_EVENT_ID:
		return put_entries(b, c, 16, "... event: %U  id: %U");
	default:
		return;
	}
}

/* Appends "[CPU] TIME OFFSET [SIZE]: ". */
static void put_record_prefix(struct buffer *b, const struct record *record, int32_t cpu)
{
	if (cpu >= 0) {
		put_decimal(b, cpu);
		put_u8(b, ' ');
	}
	put_decimal(b, record->time);
	put_u8(b, ' ');
	put_0x_hex(b, record->offset);
	put_text(b, " [");
	put_0x_hex(b, record->size);
	put_text(b, "]: ");
}

void put_record_dump(struct buffer *b, const struct metadata *metadata, const struct record *record,
		     bool with_hex)
{
	bool is_sample = record->type == RECORD_SAMPLE;
	struct sample sample;
	bool is_decoded =
		is_sample ? sample_decode(record, &sample) : sample_id_decode(record, &sample);

	put_record_prefix(b, record, is_decoded ? sample.cpu : -1);
	if (is_sample && is_decoded) {
		put_sample_text(b, record, &sample);
		put_u8(b, '\n');
		put_sample_details(b, record->event, &sample);
	} else {
		put_record_text(b, metadata, record);
		put_u8(b, '\n');
		put_lists(b, record);
	}
	if (with_hex || !record_type_name(record->type) || (is_sample && !is_decoded))
		put_hex_lines(b, record->bytes, record->size);
}
