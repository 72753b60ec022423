/* What perf's decoders need to know about each PMU that writes to an AUX area. */
#pragma once

#include "events/aux_pmu.h"

/* Returns the size of a trace entry, or 1 if the trace is a byte stream. */
uint32_t tracer_entry_size(enum tracer tracer);
/* Returns the current time for the `reference` field of an AUXTRACE record. */
uint64_t tracer_reference(enum tracer tracer);

struct auxtrace_setup {
	const struct pmu *pmu;
	const struct perf_event_mmap_page *header; /* of any one of the tracer's rings */
	const char *filter;			   /* or NULL */
	bool takes_snapshots, is_cpu_wide, is_per_cpu;
};

/* Appends TIME_CONV, if the kernel provides the conversion factors, and then AUXTRACE_INFO. */
void put_auxtrace_info(struct buffer *b, const struct auxtrace_setup *setup);
