/* An AUX area: the ring into which the hardware writes its trace. This knows the protocol alone,
 * so any memory will do in place of the kernel's. */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"

enum { AUX_WRAP_CHECK_SIZE = 16384 };

/* Set the first group of members, and leave the rest zero. */
struct aux_area {
	struct perf_event_mmap_page *header; /* for aux_head and aux_tail */
	const uint8_t *data;
	uint64_t size; /* a power of two */
	uint32_t unit; /* the trace is entries of this many bytes */
	uint32_t index;
	int32_t tid, cpu;

	uint64_t position; /* how much had been written at the last reading */
	uint64_t last_head;
	/* What lay just before that head. If it changes, the writer has gone all the way round. */
	uint8_t wrap_check[AUX_WRAP_CHECK_SIZE];
};

/* Each puts one AUXTRACE record and its payload, or nothing if there is no new trace. The reference
 * is the time, on the trace's own clock. */

/* For an area that is mapped writable, and so waits for us: takes all that it holds. */
void aux_area_drain(struct aux_area *area, uint64_t reference, struct buffer *out);
/* For one that is mapped read-only, and so overwrites: takes the newest bytes, up to `most`, that
 * no earlier snapshot has seen. The writer must have been stopped. */
void aux_area_snapshot(struct aux_area *area, uint64_t max, uint64_t reference, struct buffer *out);
