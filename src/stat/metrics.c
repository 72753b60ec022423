#include "stat/metrics.h"

#define HARDWARE(event, whole) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##event, PERF_COUNT_HW_##whole
#define READ_MISSES(cache)                                                                       \
	PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_RESULT_MISS << 16, \
		PERF_COUNT_HW_CACHE_##cache

static const struct event_ratio {
	uint32_t type, config, divisor_config;
	bool is_percentage;
	const char *unit;
} ratios[] = {
	{ HARDWARE(INSTRUCTIONS, CPU_CYCLES), false, "insn per cycle" },
	{ HARDWARE(BRANCH_MISSES, BRANCH_INSTRUCTIONS), true, "of all branches" },
	{ HARDWARE(CACHE_MISSES, CACHE_REFERENCES), true, "of all cache refs" },
	{ HARDWARE(STALLED_CYCLES_FRONTEND, CPU_CYCLES), true, "frontend cycles idle" },
	{ HARDWARE(STALLED_CYCLES_BACKEND, CPU_CYCLES), true, "backend cycles idle" },
	{ READ_MISSES(L1D), true, "of all L1-dcache accesses" },
	{ READ_MISSES(L1I), true, "of all L1-icache accesses" },
	{ READ_MISSES(LL), true, "of all LL-cache accesses" },
	{ READ_MISSES(DTLB), true, "of all dTLB cache accesses" },
	{ READ_MISSES(ITLB), true, "of all iTLB cache accesses" },
};

/* The upper half of a generic event's config is its PMU. */
static bool is_generic(const struct planned_event *event, uint32_t type, uint32_t config)
{
	return !event->spec.tool && event->spec.attr.type == type &&
	       (uint32_t)event->spec.attr.config == config;
}

static bool in_same_cgroup(const struct planned_event *a, const struct planned_event *b)
{
	return a->cgroup_fd == b->cgroup_fd ||
	       (a->cgroup_name && b->cgroup_name && strcmp(a->cgroup_name, b->cgroup_name) == 0);
}

static bool counts_same_code(const struct planned_event *a, const struct planned_event *b)
{
	return in_same_cgroup(a, b) && a->spec.attr.config >> 32 == b->spec.attr.config >> 32 &&
	       a->attr.exclude_kernel == b->attr.exclude_kernel &&
	       a->attr.exclude_user == b->attr.exclude_user;
}

/* With no ratio, the divisor is the clock. Returns 0 if it was not counted. */
static double find_divisor(const struct stat_counts *counts, size_t aggregate,
			   const struct planned_event *event, const struct event_ratio *ratio)
{
	array_for (other, &counts->plan->events) {
		double count = stat_cell_at(counts, aggregate, other - counts->plan->events.items)
				       ->count.value;

		if (count && (ratio ? is_generic(other, ratio->type, ratio->divisor_config) &&
					      counts_same_code(event, other)
				    : is_clock_spec(&other->spec) && in_same_cgroup(event, other)))
			return count;
	}
	return 0;
}

static struct metric rate_of(double per_second)
{
	static const char *const units[] = { "/sec", "K/sec", "M/sec", "G/sec" };
	size_t scale = 0;

	for (; per_second > 1000 && scale + 1 < ARRAY_SIZE(units); scale++)
		per_second /= 1000;
	return (struct metric){ units[scale], per_second, 3 };
}

struct metric stat_metric(const struct stat_counts *counts, size_t aggregate, size_t index)
{
	const struct planned_event *event = &counts->plan->events.items[index];
	const struct mean *count = &stat_cell_at(counts, aggregate, index)->count;
	double divisor;

	if (!count->count || event->spec.tool || event->spec.unit)
		return (struct metric){ 0 };
	if (is_clock_spec(&event->spec))
		return (struct metric){ "CPUs utilized", count->value / counts->elapsed.value, 3 };
	for (const struct event_ratio *r = ratios; r < ratios + ARRAY_SIZE(ratios); r++)
		if (is_generic(event, r->type, r->config) &&
		    (divisor = find_divisor(counts, aggregate, event, r)))
			return (struct metric){ r->unit,
						count->value / divisor *
							(r->is_percentage ? 100 : 1),
						2, r->is_percentage };
	if (!(divisor = find_divisor(counts, aggregate, event, NULL)))
		return (struct metric){ 0 };
	if (is_generic(event, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES))
		return (struct metric){ "GHz", count->value / divisor, 3 };
	return rate_of(count->value / divisor * NS_PER_SECOND);
}
