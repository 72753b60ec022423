/* What perf's decoders need to know about each PMU that writes to an AUX area. */
#pragma once

#include "events/aux_pmu.h"

/* The size of an entry of its trace, or 1. */
uint32_t tracer_entry_size(enum tracer tracer);
/* Now, on the clock of AUXTRACE records. */
uint64_t tracer_reference(enum tracer tracer);

struct auxtrace_setup {
	const struct pmu *pmu;
	const struct perf_event_mmap_page *header; /* of any of its rings */
	const char *filter;			   /* or NULL */
	bool takes_snapshots, is_cpu_wide;
};

/* TIME_CONV, if the kernel tells how the CPU's counter maps to its clock, and AUXTRACE_INFO. */
void put_auxtrace_info(struct buffer *b, const struct auxtrace_setup *setup);
