/* One perf.data record, as a view of its bytes. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"

/* perf's names, without the PERF_RECORD_ prefix. They are defined here because the system's header
 * may be older than the files we read. */
#define RECORD_TYPES(X)           \
	X(MMAP, 1)                \
	X(LOST, 2)                \
	X(COMM, 3)                \
	X(EXIT, 4)                \
	X(THROTTLE, 5)            \
	X(UNTHROTTLE, 6)          \
	X(FORK, 7)                \
	X(READ, 8)                \
	X(SAMPLE, 9)              \
	X(MMAP2, 10)              \
	X(AUX, 11)                \
	X(ITRACE_START, 12)       \
	X(LOST_SAMPLES, 13)       \
	X(SWITCH, 14)             \
	X(SWITCH_CPU_WIDE, 15)    \
	X(NAMESPACES, 16)         \
	X(KSYMBOL, 17)            \
	X(BPF_EVENT, 18)          \
	X(CGROUP, 19)             \
	X(TEXT_POKE, 20)          \
	X(AUX_OUTPUT_HW_ID, 21)   \
	X(CALLCHAIN_DEFERRED, 22) \
	X(ATTR, 64)               \
	X(EVENT_TYPE, 65)         \
	X(TRACING_DATA, 66)       \
	X(BUILD_ID, 67)           \
	X(FINISHED_ROUND, 68)     \
	X(ID_INDEX, 69)           \
	X(AUXTRACE_INFO, 70)      \
	X(AUXTRACE, 71)           \
	X(AUXTRACE_ERROR, 72)     \
	X(THREAD_MAP, 73)         \
	X(CPU_MAP, 74)            \
	X(STAT_CONFIG, 75)        \
	X(STAT, 76)               \
	X(STAT_ROUND, 77)         \
	X(EVENT_UPDATE, 78)       \
	X(TIME_CONV, 79)          \
	X(FEATURE, 80)            \
	X(COMPRESSED, 81)         \
	X(FINISHED_INIT, 82)      \
	X(COMPRESSED2, 83)        \
	X(BPF_METADATA, 84)       \
	X(SCHEDSTAT_CPU, 85)      \
	X(SCHEDSTAT_DOMAIN, 86)

/* Android simpleperf's types. They store the upper 16 bits of their size in misc. */
#define SIMPLEPERF_RECORD_TYPES(X)            \
	X(SIMPLEPERF_KERNEL_SYMBOL, 32769)    \
	X(SIMPLEPERF_DSO, 32770)              \
	X(SIMPLEPERF_SYMBOL, 32771)           \
	X(SIMPLEPERF_SPLIT, 32772)            \
	X(SIMPLEPERF_SPLIT_END, 32773)        \
	X(SIMPLEPERF_EVENT_ID, 32774)         \
	X(SIMPLEPERF_CALLCHAIN, 32775)        \
	X(SIMPLEPERF_UNWINDING_RESULT, 32776) \
	X(SIMPLEPERF_TRACING_DATA, 32777)     \
	X(SIMPLEPERF_DEBUG, 32778)

enum record_type {
#define X(name, number) RECORD_##name = (number),
	RECORD_TYPES(X) SIMPLEPERF_RECORD_TYPES(X)
#undef X
};

enum {
	RECORD_FIRST_USER_TYPE = 64,
	RECORD_HEADER_SIZE = 8,
	RECORD_MAX_SIZE = 65535,
	RECORD_MAX_PADDED_SIZE = 65528,
	/* Google's perf 3.3 sent features as types 69 and up, which perf has since reused. The
	 * reader adds this to their record.type to keep the two apart. */
	RECORD_VENDOR_BASE = 0x7fff0000,
};

struct block;
struct event;

struct record {
	const uint8_t *bytes; /* header included; in the writer's byte order; may be unaligned */
	uint32_t size;
	uint32_t type;
	uint16_t misc;
	bool swap;
	bool is_metadata;	   /* fully captured in the metadata, so a rewrite can drop it */
	bool is_compressed;	   /* it was inside a compressed record */
	const struct event *event; /* NULL for user types, and for an unknown id */
	uint64_t time;		   /* 0 when it has none */
	uint64_t offset;	   /* file offset of the record, or of its compressed record */
	uint64_t payload_size;	   /* AUXTRACE and TRACING_DATA: the bytes at bytes + size */
	struct block *block;	   /* take a reference to keep the bytes */
};

/* A record this large is likely to have a stack copy. */
static inline bool is_large_record(size_t size)
{
	return size > KIB;
}

/* For a walk over records that have left the cache. Each header gives the place of the next, so a
 * miss on one would stall all that follow. It fetches the record's size further on, or else the
 * fields around a later stack copy, which is likely to be as large. */
static ALWAYS_INLINE void prefetch_later_records(const uint8_t *record, size_t size)
{
	enum { DISTANCE = 2048, LINE = 64, COPIES_AHEAD = 4 };

	if (unlikely(is_large_record(size)))
		for (size_t at = 0; at < 6 * LINE; at += LINE)
			__builtin_prefetch(record + COPIES_AHEAD * size - LINE + at);
	else
		for (size_t at = 0; at < MAX(size, 4 * LINE); at += LINE)
			__builtin_prefetch(record + DISTANCE + at);
}

/* Wraps a trusted record from the kernel or from us: in native byte order, and complete. */
static inline struct record record_at(const uint8_t *bytes)
{
	return (struct record){
		.bytes = bytes,
		.type = load_u32(bytes, false),
		.misc = load_u16(bytes + 4, false),
		.size = load_u16(bytes + 6, false),
	};
}

/* `perf record --off-cpu` gives the totals that it appends at exit a time beyond any real clock, so
 * that they sort last. */
static inline bool time_is_sentinel(uint64_t time)
{
	return time > INT64_MAX;
}

static inline struct cursor record_body(const struct record *record)
{
	return cursor_over(record->bytes + RECORD_HEADER_SIZE, record->size - RECORD_HEADER_SIZE,
			   record->swap);
}

/* Returns perf's name without the prefix, or NULL for an unknown type. */
const char *record_type_name(uint32_t type);

struct record_type_text {
	char text[32];
};
/* Returns the name, or for an unknown type a string such as "UNKNOWN_200" or "VENDOR_69". */
struct record_type_text describe_record_type(uint32_t type);
