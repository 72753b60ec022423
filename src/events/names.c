#include "events/names.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/buffer.h"
#include "events/pmu.h"
#include "events/vendor.h"
#include "tracepoint/tracefs.h"

#define HARDWARE(config, name, short_name)                                                         \
	{                                                                                          \
		EVENT_HARDWARE, name, short_name, NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config \
	}
#define SOFTWARE(config, name, short_name)                                                         \
	{                                                                                          \
		EVENT_SOFTWARE, name, short_name, NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config \
	}

static const struct named_event generic_events[] = {
	HARDWARE(BRANCH_INSTRUCTIONS, "branch-instructions", "branches"),
	HARDWARE(BRANCH_MISSES, "branch-misses", NULL),
	HARDWARE(BUS_CYCLES, "bus-cycles", NULL),
	HARDWARE(CACHE_MISSES, "cache-misses", NULL),
	HARDWARE(CACHE_REFERENCES, "cache-references", NULL),
	HARDWARE(CPU_CYCLES, "cpu-cycles", "cycles"),
	HARDWARE(INSTRUCTIONS, "instructions", NULL),
	HARDWARE(REF_CPU_CYCLES, "ref-cycles", NULL),
	HARDWARE(STALLED_CYCLES_BACKEND, "stalled-cycles-backend", "idle-cycles-backend"),
	HARDWARE(STALLED_CYCLES_FRONTEND, "stalled-cycles-frontend", "idle-cycles-frontend"),
	SOFTWARE(ALIGNMENT_FAULTS, "alignment-faults", NULL),
	SOFTWARE(BPF_OUTPUT, "bpf-output", NULL),
	SOFTWARE(CGROUP_SWITCHES, "cgroup-switches", NULL),
	SOFTWARE(CONTEXT_SWITCHES, "context-switches", "cs"),
	SOFTWARE(CPU_CLOCK, "cpu-clock", NULL),
	SOFTWARE(CPU_MIGRATIONS, "cpu-migrations", "migrations"),
	SOFTWARE(DUMMY, "dummy", NULL),
	SOFTWARE(EMULATION_FAULTS, "emulation-faults", NULL),
	SOFTWARE(PAGE_FAULTS_MAJ, "major-faults", NULL),
	SOFTWARE(PAGE_FAULTS_MIN, "minor-faults", NULL),
	SOFTWARE(PAGE_FAULTS, "page-faults", "faults"),
	SOFTWARE(TASK_CLOCK, "task-clock", NULL),
};

/* The parts of a cache event's name, in the kernel's order. The canonical name comes first. */
typedef const char *const name_aliases[6];

static name_aliases caches[] = {
	{ "L1-dcache", "l1-d", "l1d", "L1-data" },
	{ "L1-icache", "l1-i", "l1i", "L1-instruction" },
	{ "LLC", "L2" },
	{ "dTLB", "d-tlb", "Data-TLB" },
	{ "iTLB", "i-tlb", "Instruction-TLB" },
	{ "branch", "branches", "bpu", "btb", "bpc" },
	{ "node" },
};
static name_aliases operations[] = {
	{ "load", "loads", "read" },
	{ "store", "stores", "write" },
	{ "prefetch", "prefetches", "speculative-read", "speculative-load" },
};
static name_aliases results[] = {
	{ "refs", "Reference", "ops", "access" },
	{ "misses", "miss" },
};

/* The instruction cache, iTLB and branch predictor have no stores, and only the first
 * prefetches. */
static bool cache_has_operation(unsigned cache, unsigned operation)
{
	if (cache == PERF_COUNT_HW_CACHE_L1I)
		return operation != PERF_COUNT_HW_CACHE_OP_WRITE;
	return operation == PERF_COUNT_HW_CACHE_OP_READ ||
	       (cache != PERF_COUNT_HW_CACHE_ITLB && cache != PERF_COUNT_HW_CACHE_BPU);
}

static uint64_t cache_config(unsigned cache, unsigned operation, unsigned result)
{
	return cache | operation << 8 | result << 16;
}

/* Consumes one part of the name and its dash. Returns the part's index in `choices`, or -1. */
static int parse_name_part(const char **name, name_aliases *choices, size_t count)
{
	for (size_t i = 0; i < count; i++)
		for (const char *const *alias = choices[i]; *alias; alias++) {
			size_t length = strlen(*alias);

			if (strncasecmp(*name, *alias, length) != 0)
				continue;
			const char *end = *name + length;
			if (!*end || (*end == '-' && end[1])) {
				*name = end + (*end == '-');
				return i;
			}
		}
	return -1;
}

static bool find_cache_event(const char *name, struct perf_event_attr *attr)
{
	int cache = parse_name_part(&name, caches, ARRAY_SIZE(caches));
	int operation = parse_name_part(&name, operations, ARRAY_SIZE(operations));
	int result = parse_name_part(&name, results, ARRAY_SIZE(results));

	if (operation < 0)
		operation = parse_name_part(&name, operations, ARRAY_SIZE(operations));
	if (cache < 0 || *name || !cache_has_operation(cache, MAX(operation, 0)))
		return false;
	attr->type = PERF_TYPE_HW_CACHE;
	attr->config = cache_config(cache, MAX(operation, 0), MAX(result, 0));
	return true;
}

static bool find_raw_event(const char *name, struct perf_event_attr *attr)
{
	char *end;

	if (name[0] != 'r' || !isxdigit((uint8_t)name[1]))
		return false;
	errno = 0;
	uint64_t config = strtoull(name + 1, &end, 16);
	if (*end || errno)
		return false;
	attr->type = PERF_TYPE_RAW;
	attr->config = config;
	return true;
}

bool find_generic_event(const char *name, struct perf_event_attr *attr)
{
	for (size_t i = 0; i < ARRAY_SIZE(generic_events); i++) {
		const struct named_event *event = &generic_events[i];

		if (strcasecmp(name, event->name) == 0 ||
		    (event->short_name && strcasecmp(name, event->short_name) == 0)) {
			attr->type = event->type;
			attr->config = event->config;
			return true;
		}
	}
	return find_cache_event(name, attr) || find_raw_event(name, attr);
}

struct event_walk {
	event_visitor *visit;
	void *context;
};

static bool visit_cache_events(const struct event_walk *v, struct reel_error *err)
{
	for (unsigned i = 0; i < ARRAY_SIZE(caches) * ARRAY_SIZE(operations) * 2; i++) {
		unsigned cache = i / 2 / ARRAY_SIZE(operations);
		unsigned operation = i / 2 % ARRAY_SIZE(operations), misses = i % 2;
		char name[64];
		struct named_event event = {
			.kind = EVENT_CACHE,
			.name = name,
			.type = PERF_TYPE_HW_CACHE,
			.config = cache_config(cache, operation, misses),
		};

		snprintf(name, sizeof name, "%s-%s%s", caches[cache][0],
			 operations[operation][!misses], misses ? "-misses" : "");
		if (cache_has_operation(cache, operation) && !v->visit(v->context, &event, err))
			return false;
	}
	return true;
}

static bool visit_aliases(const struct event_walk *v, const struct pmu *pmu, struct reel_error *err)
{
	SCOPED_DIR_LIST aliases = { 0 };

	if (!pmu_list_aliases(&aliases, pmu, err))
		return false;
	array_for (alias, &aliases.names) {
		char name[PATH_MAX], terms[1024];
		struct named_event event = {
			.kind = EVENT_PMU,
			.name = name,
			.short_name = *alias,
			.terms = terms,
			.type = pmu->type,
		};

		snprintf(name, sizeof name, "%s/%s/", pmu->name, *alias);
		if (pmu_find_alias(pmu, *alias, terms, sizeof terms) &&
		    !v->visit(v->context, &event, err))
			return false;
	}
	return true;
}

static bool visit_pmu_events(const struct event_walk *v, const struct event_sources *sources,
			     struct reel_error *err)
{
	SCOPED_DIR_LIST pmus = { 0 };

	if (!pmu_list_all(&pmus, sources, err))
		return false;
	array_for (name, &pmus.names) {
		SCOPED_PMU(pmu);

		if (pmu_open(&pmu, sources, *name) && !visit_aliases(v, &pmu, err))
			return false;
	}
	return true;
}

static bool visit_tracepoint(void *context, const struct tracefs_event *tracepoint,
			     struct reel_error *err)
{
	const struct event_walk *v = context;
	struct named_event event = {
		.kind = EVENT_TRACEPOINT,
		.name = tracepoint->name,
		.short_name = strchr(tracepoint->name, ':') + 1,
		.type = PERF_TYPE_TRACEPOINT,
		.config = tracepoint->id,
	};

	return v->visit(v->context, &event, err);
}

bool visit_named_events(enum event_kind kind, const struct event_sources *sources,
			event_visitor *visit, void *context, struct reel_error *err)
{
	struct event_walk v = { .visit = visit, .context = context };

	if (kind == EVENT_CACHE)
		return visit_cache_events(&v, err);
	if (kind == EVENT_PMU)
		return visit_pmu_events(&v, sources, err);
	if (kind == EVENT_VENDOR)
		return visit_vendor_events(visit, context, err);
	if (kind == EVENT_TRACEPOINT) {
		SCOPED_CLOSE int tracefs = tracefs_open(sources->tracefs, err);

		return tracefs >= 0 && tracefs_find(tracefs, "*", "*", visit_tracepoint, &v, err);
	}
	for (size_t i = 0; i < ARRAY_SIZE(generic_events); i++)
		if (generic_events[i].kind == kind && !visit(context, &generic_events[i], err))
			return false;
	return true;
}

bool can_count_event(const struct named_event *event)
{
	struct perf_event_attr attr = {
		.size = PERF_ATTR_SIZE_VER0,
		.type = event->type,
		.config = event->config,
		.disabled = true,
		.exclude_kernel = true,
		.exclude_hv = true,
	};
	SCOPED_CLOSE int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	/* If the probe is not permitted, assume that software events are available. */
	return fd >= 0 || (event->kind == EVENT_SOFTWARE && errno != ENOENT);
}

/* A vendor's names come in families, so the runners-up are worth showing too. */
struct nearest_events {
	struct suggestion best[3];
	bool is_vendor; /* the first is */
};

static bool suggest_event(void *context, const struct named_event *event,
			  UNUSED struct reel_error *err)
{
	struct nearest_events *nearest = context;
	struct suggestion *best = nearest->best, own = { .word = best->word };
	size_t place = 0, last = ARRAY_SIZE(nearest->best) - 1;

	suggest(&own, event->name);
	if (event->short_name)
		suggest(&own, event->short_name);
	if (!*own.best && event->kind == EVENT_VENDOR &&
	    strncasecmp(event->name, own.word, strcspn(own.word, ".") + 1) == 0)
		own.distance = strlen(own.word); /* only the unit mask is wrong */
	else if (!*own.best)
		return true;
	/* A tracepoint's name needs its subsystem. */
	if (event->kind == EVENT_TRACEPOINT || event->kind == EVENT_VENDOR)
		snprintf(own.best, sizeof own.best, "%s", event->name);
	while (place <= last && *best[place].best && best[place].distance <= own.distance)
		place++;
	if (place <= last) {
		memmove(best + place + 1, best + place, (last - place) * sizeof *best);
		best[place] = own;
	}
	if (place == 0)
		nearest->is_vendor = event->kind == EVENT_VENDOR;
	return true;
}

bool fail_unknown_event(const char *name, const struct event_sources *sources,
			struct reel_error *err)
{
	struct nearest_events nearest = { .best[0].word = name };
	size_t shown = 1;
	SCOPED_BUFFER advice = { 0 };

	for (enum event_kind kind = 0; kind <= EVENT_TRACEPOINT; kind++)
		if (strlen(name) < sizeof nearest.best->best &&
		    !visit_named_events(kind, sources, suggest_event, &nearest, err) &&
		    kind == EVENT_VENDOR)
			put_format(&advice, "for vendors' names, %s; ", err->advice);
	while (nearest.is_vendor && shown < ARRAY_SIZE(nearest.best) && *nearest.best[shown].best)
		shown++;
	for (size_t i = 0; *nearest.best->best && i < shown; i++)
		put_format(&advice, "%s'%s'%s", i ? " or " : "did you mean ", nearest.best[i].best,
			   i + 1 == shown ? "? " : "");
	if (strpbrk(name, "*?["))
		fail(err, REEL_INVALID, "no event matches '%s'", name);
	else
		fail(err, REEL_INVALID, "unknown event '%s'", name);
	return advise(err, "%s'perfreel list' shows this machine's events", buffer_string(&advice));
}
