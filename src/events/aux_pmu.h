/* The PMUs that write to an AUX area, and their default settings. */
#pragma once

#include "base/buffer.h"
#include "events/pmu.h"

/* The values are the types of AUXTRACE_INFO. */
enum tracer { TRACER_NONE, TRACER_INTEL_PT = 1, TRACER_INTEL_BTS = 2, TRACER_ARM_SPE = 4 };

/* The PMU's name may be NULL. */
enum tracer tracer_of(const char *pmu_name);
/* Appends a tracer's default terms, each followed by a comma. */
void put_tracer_default_terms(struct buffer *b, const struct pmu *pmu);
/* Returns the sample period to use if the user gives none. */
uint64_t tracer_default_period(const struct pmu *pmu);
/* Returns the term's bits in attr.config, or 0. */
uint64_t tracer_term_mask(const struct pmu *pmu, const char *term);
