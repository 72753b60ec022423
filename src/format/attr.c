#include "format/attr.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>

/* The size of each perf_event_attr field, in bytes. All later fields are u64. */
static const uint8_t field_sizes[] = {
	4, 4, 8, 8, 8, 8, 8, 4, 4, 8, 8, 8, 8, 4, 4, 8, 4, 2, 2, 4, 4,
};

static void swap_fields(uint8_t *bytes, size_t size)
{
	for (size_t field = 0, at = 0, width; at < size; field++, at += width) {
		width = field < ARRAY_SIZE(field_sizes) ? field_sizes[field] : 8;
		if (width == 2)
			store_u16(bytes + at, load_u16(bytes + at, true), false);
		else if (width == 4)
			store_u32(bytes + at, load_u32(bytes + at, true), false);
		else
			store_u64(bytes + at, load_u64(bytes + at, true), false);
	}
}

/* Reverses the order of the bit-fields. All are one bit wide except precise_ip, whose two bits keep
 * their order. */
static uint64_t convert_flags(uint64_t flags, bool from_big_endian)
{
	uint64_t converted = 0;

	for (unsigned bit = 0, width; bit < 64; bit += width) {
		width = bit == ATTR_PRECISE_IP_BIT ? 2 : 1;
		converted |= bit_field(flags, bit, width, from_big_endian)
			     << (from_big_endian ? bit : 64 - bit - width);
	}
	return converted;
}

void attr_decode(const uint8_t *bytes, size_t size, bool swap, struct perf_event_attr *attr)
{
	uint8_t native[sizeof *attr] = { 0 }, *flags = native + ATTR_FLAGS_OFFSET;

	memcpy(native, bytes, MIN(size, sizeof native));
	if (swap) {
		swap_fields(native, sizeof native);
		store_u64(flags, convert_flags(load_u64(flags, false), true), false);
	}
	memcpy(attr, native, sizeof native);
}

void put_attr(struct buffer *b, const struct perf_event_attr *attr)
{
	uint8_t stored[sizeof *attr], *flags = stored + ATTR_FLAGS_OFFSET;

	memcpy(stored, attr, sizeof stored);
	store_u32(stored + offsetof(struct perf_event_attr, size), sizeof stored, false);
	if (b->swap) {
		store_u64(flags, convert_flags(load_u64(flags, false), false), false);
		swap_fields(stored, sizeof stored);
	}
	put_bytes(b, stored, sizeof stored);
}

static const char *const hardware_names[] = {
	"cycles",
	"instructions",
	"cache-references",
	"cache-misses",
	"branches",
	"branch-misses",
	"bus-cycles",
	"stalled-cycles-frontend",
	"stalled-cycles-backend",
	"ref-cycles",
};

static const char *const software_names[] = {
	"cpu-clock",	    "task-clock",   "page-faults",  "context-switches",
	"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
	"emulation-faults", "dummy",	    "bpf-output",   "cgroup-switches",
};

static void put_cache_name(struct buffer *b, uint32_t config)
{
	static const char *const caches[] = {
		"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node",
	};
	static const char *const outcomes[][2] = {
		{ "loads", "load-misses" },
		{ "stores", "store-misses" },
		{ "prefetches", "prefetch-misses" },
	};
	uint8_t cache = config, operation = config >> 8, missed = config >> 16;

	if (cache < ARRAY_SIZE(caches) && operation < ARRAY_SIZE(outcomes) && missed < 2)
		put_format(b, "%s-%s", caches[cache], outcomes[operation][missed]);
	else
		put_text(b, "unknown-cache");
}

static void put_modifiers(struct buffer *b, const struct perf_event_attr *attr)
{
	bool limits_modes = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
	size_t colon = b->size;

	put_u8(b, ':');
	if (limits_modes) {
		put_text(b, attr->exclude_kernel ? "" : "k");
		put_text(b, attr->exclude_user ? "" : "u");
		put_text(b, attr->exclude_hv ? "" : "h");
	}
	put_repeated(b, 'p', attr->precise_ip);
	/* exclude_guest was perf's default for a long time, so it does not add an H. */
	put_text(b, attr->exclude_host ? "G" : "");
	if (b->size == colon + 1)
		b->size = colon;
}

void put_attr_name(struct buffer *b, const struct perf_event_attr *attr)
{
	uint64_t config = attr->config;
	uint32_t generic = config; /* the upper half is the PMU type on hybrid CPUs */

	switch (attr->type) {
	case PERF_TYPE_HARDWARE:
		put_text(b, generic < ARRAY_SIZE(hardware_names) ? hardware_names[generic]
								 : "unknown-hardware");
		break;
	case PERF_TYPE_SOFTWARE:
		put_text(b, config < ARRAY_SIZE(software_names) ? software_names[config]
								: "unknown-software");
		break;
	case PERF_TYPE_HW_CACHE:
		put_cache_name(b, generic);
		break;
	case PERF_TYPE_RAW:
		put_format(b, "raw 0x%" PRIx64, config);
		break;
	case PERF_TYPE_BREAKPOINT:
		put_format(b, "mem:0x%" PRIx64 ":%s%s%s", (uint64_t)attr->bp_addr,
			   attr->bp_type & HW_BREAKPOINT_R ? "r" : "",
			   attr->bp_type & HW_BREAKPOINT_W ? "w" : "",
			   attr->bp_type & HW_BREAKPOINT_X ? "x" : "");
		break;
	case PERF_TYPE_TRACEPOINT:
		put_format(b, "tracepoint:%" PRIu64, config);
		return;
	default:
		put_format(b, "pmu%" PRIu32 "/config=0x%" PRIx64 "/", attr->type, config);
		return;
	}
	put_modifiers(b, attr);
}
