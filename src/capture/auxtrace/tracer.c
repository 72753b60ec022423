#include "capture/auxtrace/tracer.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/system.h"
#include "format/encode.h"

enum { BTS_ENTRY_SIZE = 24 };
/* These values of have_sched_switch tell perf's Intel PT decoder which switch records to use. */
enum { PT_NO_SWITCHES, PT_PER_THREAD_SWITCHES = 2, PT_CPU_WIDE_SWITCHES = 3 };

uint32_t tracer_entry_size(enum tracer tracer)
{
	return tracer == TRACER_INTEL_BTS ? BTS_ENTRY_SIZE : 1;
}

uint64_t tracer_reference(UNUSED enum tracer tracer)
{
#ifdef __x86_64__
	if (tracer != TRACER_ARM_SPE)
		return __builtin_ia32_rdtsc();
#endif
	return clock_ns(CLOCK_MONOTONIC_RAW);
}

/* The kernel updates the page's clock fields under a seqlock. */
static struct perf_event_mmap_page read_mmap_page(const struct perf_event_mmap_page *header)
{
	for (;;) {
		uint32_t sequence = __atomic_load_n(&header->lock, __ATOMIC_ACQUIRE);
		struct perf_event_mmap_page copy = *header;

		if (__atomic_load_n(&header->lock, __ATOMIC_SEQ_CST) == sequence &&
		    sequence % 2 == 0)
			return copy;
	}
}

static void put_time_conversion(struct buffer *b, const struct perf_event_mmap_page *clock)
{
	size_t start = record_begin(b, RECORD_TIME_CONV, 0);

	put_u64(b, clock->time_shift);
	put_u64(b, clock->time_mult);
	put_u64(b, clock->time_zero);
	put_u64(b, clock->time_cycles);
	put_u64(b, clock->time_mask);
	put_u8(b, clock->cap_user_time_zero);
	put_u8(b, clock->cap_user_time_short);
	record_end(b, start);
}

static void put_intel_clock(struct buffer *b, const struct perf_event_mmap_page *clock)
{
	put_u64(b, clock->time_shift);
	put_u64(b, clock->time_mult);
	put_u64(b, clock->time_zero);
	put_u64(b, clock->cap_user_time_zero && clock->time_mult);
}

/* Appends the ratio of the TSC to the crystal clock (CTC), which MTC packets count. */
static void put_tsc_ctc_ratio(struct buffer *b)
{
	unsigned numerator = 0, denominator = 0;
#ifdef __x86_64__
	unsigned unused;

	__get_cpuid(0x15, &denominator, &numerator, &unused, &unused);
#endif
	put_u64(b, numerator);
	put_u64(b, denominator);
}

static void put_intel_pt_info(struct buffer *b, const struct auxtrace_setup *setup)
{
	const struct pmu *pmu = setup->pmu;

	put_u64(b, tracer_term_mask(pmu, "tsc"));
	put_u64(b, tracer_term_mask(pmu, "noretcomp"));
	put_u64(b, !setup->is_per_cpu	? PT_NO_SWITCHES
		   : setup->is_cpu_wide ? PT_CPU_WIDE_SWITCHES
					: PT_PER_THREAD_SWITCHES);
	put_u64(b, setup->takes_snapshots);
	put_u64(b, setup->is_per_cpu);
	put_u64(b, tracer_term_mask(pmu, "mtc"));
	put_u64(b, tracer_term_mask(pmu, "mtc_period"));
	put_tsc_ctc_ratio(b);
	put_u64(b, tracer_term_mask(pmu, "cyc"));
	put_u64(b, pmu_read_number(pmu, "max_nonturbo_ratio", 10));
	put_u64(b, setup->filter ? strlen(setup->filter) : 0);
	if (setup->filter && *setup->filter)
		put_padded_string(b, setup->filter);
	put_u64(b, pmu_read_number(pmu, "caps/event_trace", 16));
}

void put_auxtrace_info(struct buffer *b, const struct auxtrace_setup *setup)
{
	struct perf_event_mmap_page clock = read_mmap_page(setup->header);
	enum tracer tracer = tracer_of(setup->pmu->name);

	if (clock.cap_user_time_zero)
		put_time_conversion(b, &clock);
	size_t start = record_begin(b, RECORD_AUXTRACE_INFO, 0);
	put_u32(b, tracer);
	put_u32(b, 0);
	put_u64(b, setup->pmu->type);
	if (tracer == TRACER_INTEL_PT) {
		put_intel_clock(b, &clock);
		put_intel_pt_info(b, setup);
	} else if (tracer == TRACER_INTEL_BTS) {
		put_intel_clock(b, &clock);
		put_u64(b, setup->takes_snapshots);
	} else {
		/* This is version 1 of Arm SPE's AUXTRACE_INFO, which every perf reads. */
		put_u64(b, setup->is_per_cpu);
	}
	record_end(b, start);
}
