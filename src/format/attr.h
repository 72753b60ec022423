/* Encodes and decodes perf_event_attr as stored in files: of any size, in either byte order. */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"

enum { ATTR_FLAGS_OFFSET = 40, ATTR_PRECISE_IP_BIT = 15 };

_Static_assert(ATTR_FLAGS_OFFSET == offsetof(struct perf_event_attr, read_format) + 8,
	       "the flag bits follow read_format");

/* Extracts a C bit-field, numbered as on a little-endian machine. Big-endian machines allocate
 * bit-fields from the most significant bit. */
static inline uint64_t bit_field(uint64_t word, unsigned first, unsigned width, bool swap)
{
	return word >> (swap ? 64 - first - width : first) & ((UINT64_C(1) << width) - 1);
}

/* Fields missing from the stored attr are zero. Fields newer than our struct are dropped. */
void attr_decode(const uint8_t *bytes, size_t size, bool swap, struct perf_event_attr *attr);
/* Appends the whole struct, in the buffer's byte order. */
void put_attr(struct buffer *b, const struct perf_event_attr *attr);
/* Appends perf's name for the event, derived from the attr: "cycles:u", "L1-dcache-load-misses". */
void put_attr_name(struct buffer *b, const struct perf_event_attr *attr);

static inline bool is_clock_event(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}
