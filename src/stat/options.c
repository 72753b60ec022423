#include "stat/options.h"

#include "events/names.h"

static bool add_events(struct stat_options *options, const char *names, struct reel_error *err)
{
	return event_specs_add(&options->events, names, &options->sources, err);
}

/* Few CPUs count stalls, and as in perf the others get no line for them. */
static bool add_if_supported(struct stat_options *options, const char *name, struct reel_error *err)
{
	struct perf_event_attr attr = { 0 };

	find_generic_event(name, &attr);
	return !can_count_event(
		       &(struct named_event){ .type = attr.type, .config = attr.config }) ||
	       add_events(options, name, err);
}

static bool add_basic_events(struct stat_options *options, struct reel_error *err)
{
	bool is_cpu_wide = target_kind_of(&options->target) == TARGET_CPUS;

	return add_events(options, is_cpu_wide ? "cpu-clock" : "task-clock", err) &&
	       add_events(options, "context-switches,cpu-migrations,page-faults,cycles", err) &&
	       add_if_supported(options, "stalled-cycles-frontend", err) &&
	       add_if_supported(options, "stalled-cycles-backend", err) &&
	       add_events(options, "instructions,branches,branch-misses", err);
}

bool stat_add_default_events(struct stat_options *options, unsigned detail, struct reel_error *err)
{
	static const char *const details[] = {
		"L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
		("L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,"
		 "iTLB-load-misses"),
		"L1-dcache-prefetches,L1-dcache-prefetch-misses",
	};

	if (!options->events.list.count && !add_basic_events(options, err))
		return false;
	for (size_t level = 0; level < MIN(detail, ARRAY_SIZE(details)); level++)
		if (!add_events(options, details[level], err))
			return false;
	return true;
}

void stat_options_free(struct stat_options *options)
{
	event_specs_free(&options->events);
	array_free(&options->target.pids);
	array_free(&options->target.tids);
	array_free(&options->target.cpus);
}
