/* The PMUs that write to an AUX area, and what perf's decoders must be told of each. */
#pragma once

#include "base/buffer.h"
#include "capture/pmu.h"

/* The numbers are those of AUXTRACE_INFO. */
enum tracer { TRACER_NONE, TRACER_INTEL_PT = 1, TRACER_INTEL_BTS = 2, TRACER_ARM_SPE = 4 };

/* The PMU's name may be NULL. */
enum tracer tracer_of(const char *pmu_name);
/* The terms that a tracer has unless the user says otherwise, each followed by a comma. */
void put_default_terms(struct buffer *b, const struct pmu *pmu);
/* Its period, unless the user gives one. */
uint64_t tracer_usual_period(const struct pmu *pmu);
/* The term's bits of attr.config, or 0. */
uint64_t tracer_term_mask(const struct pmu *pmu, const char *term);
/* The size of an entry of its trace, or 1. */
uint32_t tracer_unit(enum tracer tracer);
/* Now, on the clock of AUXTRACE records. */
uint64_t tracer_reference(enum tracer tracer);

struct trace_setup {
	const struct pmu *pmu;
	const struct perf_event_mmap_page *header; /* of any of its rings */
	const char *filter;			   /* or NULL */
	bool takes_snapshots, is_cpu_wide;
};

/* TIME_CONV, if the kernel tells how the CPU's counter maps to its clock, and AUXTRACE_INFO. */
void put_tracer_description(struct buffer *b, const struct trace_setup *setup);
