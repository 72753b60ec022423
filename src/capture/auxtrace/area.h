/* An AUX area: the ring into which the hardware writes its trace. This file implements only the
 * head and tail protocol, so tests can use ordinary memory. */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"

enum { AUX_WRAP_CHECK_SIZE = 16384 };

/* The caller sets the fields from `header` to `cpu`, and zeroes the rest. */
struct aux_area {
	struct perf_event_mmap_page *header; /* for aux_head and aux_tail */
	const uint8_t *data;
	uint64_t size; /* a power of two */
	uint32_t unit; /* the size of one trace entry */
	uint32_t index;
	int32_t tid, cpu;

	uint64_t position; /* total bytes written, as of the last read */
	uint64_t last_head;
	/* A copy of the bytes just before last_head. If they change, the writer has wrapped
	 * around. */
	uint8_t wrap_check[AUX_WRAP_CHECK_SIZE];
};

/* These append one AUXTRACE record and its payload, or nothing if there is no new trace data.
 * `reference` is the current time on the trace's own clock. */

/* Consumes everything in an area that is mapped writable, which the kernel never overwrites. */
void aux_area_drain(struct aux_area *area, uint64_t reference, struct buffer *out);
/* Copies up to `max` of the newest bytes that no earlier snapshot has seen, from an area that is
 * mapped read-only (overwrite mode). The tracing event must be disabled. */
void aux_area_snapshot(struct aux_area *area, uint64_t max, uint64_t reference, struct buffer *out);
