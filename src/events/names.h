/* The events that have a name: the generic ones of every kernel, and this machine's own. */
#pragma once

#include "events/spec.h"

/* Sets the type and config of "cycles", "cs", "LLC-load-misses" or "r1a8"; false for others. */
bool find_generic_event(const char *name, struct perf_event_attr *attr);

enum event_kind { EVENT_HARDWARE, EVENT_SOFTWARE, EVENT_CACHE, EVENT_PMU, EVENT_TRACEPOINT };

/* Its texts last only for the visit. */
struct named_event {
	enum event_kind kind;
	const char *name;	/* "cpu-cycles", "msr/tsc/", "sched:sched_switch" */
	const char *short_name; /* "cycles", "tsc", "sched_switch"; or NULL */
	const char *terms;	/* what a PMU's event stands for, or NULL */
	uint32_t type;
	uint64_t config; /* 0 for a PMU's event */
};

typedef bool event_visitor(void *context, const struct named_event *event, struct reel_error *err);

/* Generic events are visited whether or not this machine can count them. */
bool visit_named_events(enum event_kind kind, const struct event_sources *sources,
			event_visitor *visit, void *context, struct reel_error *err);
/* Asks the kernel about a generic event. */
bool can_count_event(const struct named_event *event);

/* Says that there is no such event, and which name is nearest. */
bool fail_unknown_event(const char *name, const struct event_sources *sources,
			struct reel_error *err);
