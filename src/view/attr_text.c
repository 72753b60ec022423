#include "view/attr_text.h"

#include <inttypes.h>

#include "format/attr.h"
#include "format/feature_values.h"
#include "view/fields.h"

/* Each name in these lists is followed by a space. They are indexed by value or by bit number. */
static const char type_names[] = "HARDWARE SOFTWARE TRACEPOINT HW_CACHE RAW BREAKPOINT ";
static const char hardware_names[] =
	"CPU_CYCLES INSTRUCTIONS CACHE_REFERENCES CACHE_MISSES BRANCH_INSTRUCTIONS BRANCH_MISSES "
	"BUS_CYCLES STALLED_CYCLES_FRONTEND STALLED_CYCLES_BACKEND REF_CPU_CYCLES ";
static const char software_names[] =
	"CPU_CLOCK TASK_CLOCK PAGE_FAULTS CONTEXT_SWITCHES CPU_MIGRATIONS PAGE_FAULTS_MIN "
	"PAGE_FAULTS_MAJ ALIGNMENT_FAULTS EMULATION_FAULTS DUMMY BPF_OUTPUT CGROUP_SWITCHES ";
static const char sample_bits[] =
	"IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER "
	"STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP "
	"DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT ";
static const char read_bits[] = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST ";
static const char branch_bits[] =
	"USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK "
	"IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS ";
static const char flag_names[] =
	"disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle "
	"mmap comm freq inherit_stat enable_on_exec task watermark precise_ip mmap_data "
	"sample_id_all exclude_host exclude_guest exclude_callchain_kernel exclude_callchain_user "
	"mmap2 comm_exec use_clockid context_switch write_backward namespaces ksymbol bpf_event "
	"aux_output cgroup text_poke build_id inherit_thread remove_on_exec sigtrap "
	"defer_callchain defer_output ";

struct list_item {
	int length; /* 0 past the end of the list */
	const char *text;
};

static struct list_item name_at(const char *list, uint64_t index)
{
	for (; index && *list; index--)
		list = strchr(list, ' ') + 1;
	return (struct list_item){ .length = strcspn(list, " "), .text = list };
}

static void put_bit_names(struct buffer *b, const char *list, uint64_t bits)
{
	for (const char *bar = ""; bits; bits &= bits - 1, bar = "|") {
		struct list_item name = name_at(list, __builtin_ctzll(bits));

		if (name.length)
			put_format(b, "%s%.*s", bar, name.length, name.text);
		else
			put_format(b, "%s%#" PRIx64, bar, bits & -bits);
	}
}

void put_sample_type(struct buffer *b, uint64_t sample_type)
{
	put_bit_names(b, sample_bits, sample_type);
}

struct attr_printer {
	struct buffer *b;
	const char *equals;
};

static void put_number(struct attr_printer l, const char *name, uint64_t value)
{
	if (value)
		put_format(l.b, ", %s%s%" PRIu64, name, l.equals, value);
}

static void put_mask(struct attr_printer l, const char *name, uint64_t value)
{
	if (value)
		put_format(l.b, ", %s%s%#" PRIx64, name, l.equals, value);
}

static void put_bits(struct attr_printer l, const char *name, const char *list, uint64_t bits)
{
	if (!bits)
		return;
	put_format(l.b, ", %s%s", name, l.equals);
	put_bit_names(l.b, list, bits);
}

static void put_constant(struct buffer *b, const char *prefix, const char *list, uint64_t value)
{
	struct list_item name = name_at(list, value);

	if (name.length)
		put_format(b, " (%s%.*s)", prefix, name.length, name.text);
}

static void put_parenthesized(struct buffer *b, const char *text)
{
	put_text(b, " (");
	put_name(b, text);
	put_u8(b, ')');
}

static void put_type_and_config(struct attr_printer l, const struct metadata *metadata,
				const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	const char *pmu =
		attr->type < PERF_TYPE_MAX ? NULL : metadata_pmu_name(metadata, attr->type);

	put_format(l.b, "type%s%" PRIu32, l.equals, attr->type);
	put_constant(l.b, "PERF_TYPE_", type_names, attr->type);
	if (pmu)
		put_parenthesized(l.b, pmu);
	put_number(l, "size", attr->size);
	put_format(l.b, ", config%s%#" PRIx64, l.equals, (uint64_t)attr->config);
	if (attr->type == PERF_TYPE_HARDWARE)
		put_constant(l.b, "PERF_COUNT_HW_", hardware_names, (uint32_t)attr->config);
	else if (attr->type == PERF_TYPE_SOFTWARE)
		put_constant(l.b, "PERF_COUNT_SW_", software_names, attr->config);
	else if (attr->type == PERF_TYPE_TRACEPOINT && event->is_named)
		put_parenthesized(l.b, event->name);
}

static void put_flags(struct attr_printer l, const struct perf_event_attr *attr)
{
	uint64_t flags = load_u64((const uint8_t *)attr + ATTR_FLAGS_OFFSET, false);

	for (unsigned index = 0; flags; index++) {
		struct list_item name = name_at(flag_names, index);
		unsigned width = index == ATTR_PRECISE_IP_BIT ? 2 : 1;
		unsigned value = bit_field(flags, 0, width, false);

		if (value && name.length)
			put_format(l.b, ", %.*s%s%u", name.length, name.text, l.equals, value);
		else if (value)
			put_format(l.b, ", flag_%u%s1", index + 1, l.equals);
		flags >>= width;
	}
}

/* Fields past the end of our perf_event_attr that have no known name are shown by offset. */
static void put_newer_fields(struct attr_printer l, const struct event *event, bool swap)
{
	enum { CONFIG3_OFFSET = 128, CONFIG4_OFFSET = 136 };

	for (uint32_t at = CONFIG3_OFFSET; at + 8 <= event->stored_attr_size; at += 8) {
		uint64_t value = load_u64(event->stored_attr + at, swap);

		if (at <= CONFIG4_OFFSET)
			put_mask(l, at == CONFIG3_OFFSET ? "config3" : "config4", value);
		else if (value)
			put_format(l.b, ", field_at_%" PRIu32 "%s%#" PRIx64, at, l.equals, value);
	}
}

void put_attr_fields(struct buffer *b, const struct metadata *metadata, const struct event *event,
		     const char *equals)
{
	const struct perf_event_attr *attr = &event->attr;
	struct attr_printer l = { .b = b, .equals = equals };

	put_type_and_config(l, metadata, event);
	put_number(l, "{ sample_period, sample_freq }", attr->sample_period);
	put_bits(l, "sample_type", sample_bits, attr->sample_type);
	put_bits(l, "read_format", read_bits, attr->read_format);
	put_flags(l, attr);
	put_number(l, "{ wakeup_events, wakeup_watermark }", attr->wakeup_events);
	put_number(l, "bp_type", attr->bp_type);
	put_mask(l, "{ bp_addr, config1 }", attr->config1);
	put_mask(l, "{ bp_len, config2 }", attr->config2);
	put_bits(l, "branch_sample_type", branch_bits, attr->branch_sample_type);
	put_mask(l, "sample_regs_user", attr->sample_regs_user);
	put_number(l, "sample_stack_user", attr->sample_stack_user);
	put_number(l, "clockid", (uint32_t)attr->clockid);
	put_mask(l, "sample_regs_intr", attr->sample_regs_intr);
	put_number(l, "aux_watermark", attr->aux_watermark);
	put_number(l, "sample_max_stack", attr->sample_max_stack);
	put_number(l, "aux_sample_size", attr->aux_sample_size);
	put_number(l, "sig_data", attr->sig_data);
	put_newer_fields(l, event, metadata->swap);
}
