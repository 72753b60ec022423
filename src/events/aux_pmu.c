#include "events/aux_pmu.h"

#include <inttypes.h>

enum { SPE_DEFAULT_PERIOD = 4096, PT_DEFAULT_PERIOD_CODE = 3 };

enum tracer tracer_of(const char *pmu_name)
{
	if (!pmu_name)
		return TRACER_NONE;
	if (strcmp(pmu_name, "intel_pt") == 0)
		return TRACER_INTEL_PT;
	if (strcmp(pmu_name, "intel_bts") == 0)
		return TRACER_INTEL_BTS;
	return starts_with(pmu_name, "arm_spe_") ? TRACER_ARM_SPE : TRACER_NONE;
}

uint64_t tracer_term_mask(const struct pmu *pmu, const char *term)
{
	struct pmu_format format;

	return pmu_find_format(pmu, term, &format) && format.word == 0 ? format.mask : 0;
}

static void put_term(struct buffer *b, const struct pmu *pmu, const char *term, uint64_t value)
{
	struct pmu_format format;

	if (pmu_find_format(pmu, term, &format))
		put_format(b, "%s=%" PRIu64 ",", term, value);
}

/* The file is a bitmap of the period codes that the CPU supports. Returns the highest one up to the
 * default, or failing that the lowest. */
static unsigned period_code(const struct pmu *pmu, const char *file)
{
	uint64_t codes = pmu_read_number(pmu, file, 16);
	uint64_t low = codes & ((2 << PT_DEFAULT_PERIOD_CODE) - 1);

	return low ? 63 - __builtin_clzll(low) : codes ? __builtin_ctzll(codes) : 0;
}

static void put_intel_pt_terms(struct buffer *b, const struct pmu *pmu)
{
	put_term(b, pmu, "pt", 1);
	put_term(b, pmu, "branch", 1);
	put_term(b, pmu, "tsc", 1);
	if (pmu_read_number(pmu, "caps/mtc", 16)) {
		put_term(b, pmu, "mtc", 1);
		put_term(b, pmu, "mtc_period", period_code(pmu, "caps/mtc_periods"));
	}
	if (pmu_read_number(pmu, "caps/psb_cyc", 16))
		put_term(b, pmu, "psb_period", period_code(pmu, "caps/psb_periods"));
}

void put_tracer_default_terms(struct buffer *b, const struct pmu *pmu)
{
	if (tracer_of(pmu->name) == TRACER_INTEL_PT)
		put_intel_pt_terms(b, pmu);
	/* Without timestamps, a CPU's trace could not be matched to threads. */
	if (tracer_of(pmu->name) == TRACER_ARM_SPE)
		put_term(b, pmu, "ts_enable", 1);
}

uint64_t tracer_default_period(const struct pmu *pmu)
{
	if (tracer_of(pmu->name) != TRACER_ARM_SPE)
		return 1;
	return pmu_read_number(pmu, "caps/min_interval", 10) ?: SPE_DEFAULT_PERIOD;
}
