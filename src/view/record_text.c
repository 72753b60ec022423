#include "view/record_text.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/digits.h"
#include "format/attr.h"
#include "format/ext_record.h"
#include "view/attr_text.h"
#include "view/fields.h"

/* Most record bodies are a sequence of numbers, which a put_fields pattern can describe. */
static const char *const patterns[] = {
	[RECORD_LOST] = ": id:%U: lost:%U",
	[RECORD_THROTTLE] = " time: %U id: %U stream_id: %U",
	[RECORD_UNTHROTTLE] = " time: %U id: %U stream_id: %U",
	[RECORD_READ] = ": %d %d",
	[RECORD_AUX] = " offset: %X size: %X flags: %X",
	[RECORD_ITRACE_START] = " pid: %d tid: %d",
	[RECORD_LOST_SAMPLES] = ": lost samples :%U",
	[RECORD_NAMESPACES] = " %d/%d - nr_namespaces: %U",
	[RECORD_BPF_EVENT] = " type %h, flags %h, id %u",
	[RECORD_CGROUP] = " cgroup: %U %s",
	[RECORD_TEXT_POKE] = " %X old len %h new len %h",
	[RECORD_AUX_OUTPUT_HW_ID] = " hw_id: %X",
	[RECORD_CALLCHAIN_DEFERRED] = " cookie: %X nr: %U",
	[RECORD_EVENT_TYPE] = " config: %X name: %s",
	[RECORD_TRACING_DATA] = " size: %u",
	[RECORD_ID_INDEX] = " nr: %U",
	[RECORD_AUXTRACE_INFO] = " type: %u",
	[RECORD_AUXTRACE] = " size: %X  offset: %X  ref: %X  idx: %d  tid: %d  cpu: %d",
	[RECORD_AUXTRACE_ERROR] = " type %u code %u cpu %d pid %d tid %d%_ ip %X",
	[RECORD_THREAD_MAP] = " nr: %U",
	[RECORD_STAT_CONFIG] = " nr: %U",
	[RECORD_STAT] = " id %U, cpu %d, thread %d, value %U, enabled %U, running %U",
	[RECORD_STAT_ROUND] = " type %U time %U",
	[RECORD_TIME_CONV] = " shift: %U mult: %U zero: %U",
	[RECORD_COMPRESSED2] = " size: %U",
	[RECORD_BPF_METADATA] = " prog %s",
	[RECORD_SCHEDSTAT_CPU] = " time %U cpu %u version %h",
	[RECORD_SCHEDSTAT_DOMAIN] = " time %U cpu %u version %h domain %h",
};

static const char *pattern_of(uint32_t type)
{
	switch (type) {
	case RECORD_SIMPLEPERF_KERNEL_SYMBOL:
	case RECORD_SIMPLEPERF_TRACING_DATA:
		return " size: %u";
	case RECORD_SIMPLEPERF_DSO:
		return " type: %U id: %U min_vaddr: %X %s";
	case RECORD_SIMPLEPERF_SYMBOL:
		return " addr: %X len: %X dso: %U %s";
	case RECORD_SIMPLEPERF_EVENT_ID:
		return " nr: %U";
	case RECORD_SIMPLEPERF_CALLCHAIN:
		return " %d/%d type: %U time: %U nr: %U";
	case RECORD_SIMPLEPERF_DEBUG:
		return " time: %U %s";
	default:
		return type < ARRAY_SIZE(patterns) ? patterns[type] : NULL;
	}
}

static void put_mmap(struct buffer *b, const struct record *record)
{
	struct mmap_record mmap;

	mmap_decode(record, &mmap);
	put_format(b, " %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, mmap.pid, mmap.tid,
		   mmap.start, mmap.length, mmap.file_offset);
	if (record->type == RECORD_MMAP) {
		put_text(b, mmap.protection & PROT_EXEC ? "]: x " : "]: r ");
		put_name(b, mmap.path);
		return;
	}
	if (mmap.build_id.size)
		put_format(b, " <%s>", describe_build_id(&mmap.build_id).text);
	else
		put_format(b, " %02x:%02x %" PRIu64 " %" PRIu64, mmap.major, mmap.minor, mmap.inode,
			   mmap.generation);
	put_format(b, "]: %c%c%c%c ", mmap.protection & PROT_READ ? 'r' : '-',
		   mmap.protection & PROT_WRITE ? 'w' : '-',
		   mmap.protection & PROT_EXEC ? 'x' : '-', mmap.flags & MAP_SHARED ? 's' : 'p');
	put_name(b, mmap.path);
}

static void put_comm(struct buffer *b, const struct record *record)
{
	struct comm_record comm;

	comm_decode(record, &comm);
	put_text(b, comm.is_exec ? " exec: " : ": ");
	put_name(b, comm.name);
	put_format(b, ":%d/%d", comm.pid, comm.tid);
}

static void put_task(struct buffer *b, const struct record *record)
{
	struct task_record task;

	task_decode(record, &task);
	put_format(b, "(%d:%d):(%d:%d)", task.pid, task.tid, task.parent_pid, task.parent_tid);
}

static void put_switch(struct buffer *b, const struct record *record)
{
	bool is_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	bool is_preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	struct cursor c = record_body(record);

	put_format(b, " %-11s", !is_out ? "IN" : is_preempted ? "OUT preempt" : "OUT");
	if (record->type == RECORD_SWITCH)
		return;
	int32_t pid = take_u32(&c), tid = take_u32(&c);
	put_format(b, "  %s pid/tid: %5d/%-5d", is_out ? "next" : "prev", pid, tid);
}

static void put_ksymbol(struct buffer *b, const struct record *record)
{
	struct ksymbol_record ksymbol;

	ksymbol_decode(record, &ksymbol);
	put_format(b, " addr %" PRIx64 " len %" PRIu32 " type %u flags 0x%x name ", ksymbol.address,
		   ksymbol.length, ksymbol.kind, ksymbol.removed);
	put_name(b, ksymbol.name);
}

void put_sample_text(struct buffer *b, const struct record *record, const struct sample *sample)
{
	put_text(b, "PERF_RECORD_SAMPLE(IP, ");
	put_0x_hex(b, record->misc);
	put_text(b, "): ");
	put_signed(b, sample->pid);
	put_u8(b, '/');
	put_signed(b, sample->tid);
	put_text(b, sample->ip ? ": 0x" : ": ");
	put_hex(b, sample->ip);
	put_text(b, " period: ");
	put_decimal(b, sample->period);
	put_text(b, sample->address ? " addr: 0x" : " addr: ");
	put_hex(b, sample->address);
}

static void put_attr_record(struct buffer *b, const struct metadata *metadata, struct cursor c)
{
	struct event event = { .stored_attr = c.data };

	take_u32(&c);
	uint32_t size = take_u32(&c) ?: PERF_ATTR_SIZE_VER0;

	event.stored_attr_size = MIN(size, c.size);
	attr_decode(c.data, event.stored_attr_size, c.swap, &event.attr);
	put_text(b, ", ");
	put_attr_fields(b, metadata, &event, " = ");
	put_format(b, ", ids = %zu", (c.size - event.stored_attr_size) / sizeof(uint64_t));
}

static void put_build_id(struct buffer *b, const struct record *record)
{
	struct build_id_record entry;

	if (!build_id_decode(record, &entry))
		return;
	put_format(b, " pid: %d <%s> ", entry.pid, describe_build_id(&entry.build_id).text);
	put_name(b, entry.path);
}

static void put_cpu_mask(struct buffer *b, struct cursor *c)
{
	uint16_t words = take_u16(c), word_size = take_u16(c);
	const char *comma = "";

	if (word_size == 8)
		take_u32(c);
	for (unsigned i = 0; i < words && !c->failed; i++) {
		uint64_t mask = word_size == 8 ? take_u64(c) : take_u32(c);

		for (; mask; mask &= mask - 1, comma = ",")
			put_format(b, "%s%u", comma, i * word_size * 8 + __builtin_ctzll(mask));
	}
}

static void put_cpu_map(struct buffer *b, struct cursor *c)
{
	enum { AS_LIST, AS_MASK, AS_RANGE };
	uint16_t form = take_u16(c);

	put_text(b, ": ");
	if (form == AS_MASK) {
		put_cpu_mask(b, c);
	} else if (form == AS_RANGE) {
		take_u16(c);
		put_fields(b, "%h-%h", c);
	} else if (form == AS_LIST) {
		for (uint16_t left = take_u16(c); left && cursor_left(c) >= 2; left--)
			put_format(b, left > 1 ? "%d," : "%d", (int16_t)take_u16(c));
	}
}

static void put_event_update(struct buffer *b, struct cursor *c)
{
	enum { UNIT, SCALE, NAME, CPUS };
	uint64_t kind = take_u64(c);

	put_fields(b, " id: %U", c);
	if (kind == UNIT || kind == NAME) {
		put_fields(b, kind == UNIT ? " unit: %s" : " name: %s", c);
	} else if (kind == SCALE) {
		union {
			uint64_t bits;
			double value;
		} scale = { take_u64(c) };

		put_format(b, " scale: %g", scale.value);
	} else if (kind == CPUS) {
		put_text(b, " cpus");
		put_cpu_map(b, c);
	}
}

static void put_feature_record(struct buffer *b, struct cursor *c)
{
	uint64_t feature = take_u64(c);
	const char *name = feature_name(MIN(feature, (uint64_t)FEATURE_COUNT));

	put_format(b, " %" PRIu64 " (%s) size: %zu", feature, name ?: "unknown", cursor_left(c));
}

static void put_ext_record(struct buffer *b, const struct record *record)
{
	struct ext_record ext;

	if (!ext_record_decode(record, &ext))
		return;
	put_format(b, " perfreel mark %" PRIu32 " version %" PRIu32, ext.kind, ext.version);
	if (ext.kind == EXT_LOST_SIDEBAND)
		put_fields(b, ": lost sideband: %U", &ext.body);
}

static void put_body(struct buffer *b, const struct metadata *metadata, const struct record *record)
{
	struct cursor body = record_body(record);

	switch (record->type) {
	case RECORD_MMAP:
	case RECORD_MMAP2:
		return put_mmap(b, record);
	case RECORD_COMM:
		return put_comm(b, record);
	case RECORD_FORK:
	case RECORD_EXIT:
		return put_task(b, record);
	case RECORD_SWITCH:
	case RECORD_SWITCH_CPU_WIDE:
		return put_switch(b, record);
	case RECORD_KSYMBOL:
		return put_ksymbol(b, record);
	case RECORD_ATTR:
		return put_attr_record(b, metadata, body);
	case RECORD_BUILD_ID:
		return put_build_id(b, record);
	case RECORD_CPU_MAP:
		return put_cpu_map(b, &body);
	case RECORD_EVENT_UPDATE:
		return put_event_update(b, &body);
	case RECORD_FEATURE:
		return put_feature_record(b, &body);
	case RECORD_FINISHED_ROUND:
		return put_ext_record(b, record);
	default:
		return put_fields(b, pattern_of(record->type) ?: "", &body);
	}
}

void put_record_text(struct buffer *b, const struct metadata *metadata, const struct record *record)
{
	struct sample sample;

	if (record->type == RECORD_SAMPLE && sample_decode(record, &sample)) {
		put_sample_text(b, record, &sample);
		return;
	}
	put_text(b, "PERF_RECORD_");
	put_text(b, describe_record_type(record->type).text);
	put_body(b, metadata, record);
}
