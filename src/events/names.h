/* Named events: the generic events of every kernel, PMU aliases and tracepoints. */
#pragma once

#include "events/spec.h"

/* Sets the type and config for a name such as "cycles", "cs", "LLC-load-misses" or "r1a8". Returns
 * false for any other kind of name. */
bool find_generic_event(const char *name, struct perf_event_attr *attr);

enum event_kind {
	EVENT_HARDWARE,
	EVENT_SOFTWARE,
	EVENT_CACHE,
	EVENT_PMU,
	EVENT_VENDOR,
	EVENT_TRACEPOINT,
};

/* The strings are valid only during the visitor's call. */
struct named_event {
	enum event_kind kind;
	const char *name;	/* "cpu-cycles", "msr/tsc/", "sched:sched_switch" */
	const char *short_name; /* "cycles", "tsc", "sched_switch"; or NULL */
	const char *terms;	/* a PMU alias's expansion, a vendor's description, or NULL */
	uint32_t type;
	uint64_t config; /* 0 for a PMU alias */
};

typedef bool event_visitor(void *context, const struct named_event *event, struct reel_error *err);

/* Generic events are visited whether or not this machine can count them. */
bool visit_named_events(enum event_kind kind, const struct event_sources *sources,
			event_visitor *visit, void *context, struct reel_error *err);
/* Probes a generic event with perf_event_open(). */
bool can_count_event(const struct named_event *event);

/* Sets an "unknown event" error that suggests the closest names. */
bool fail_unknown_event(const char *name, const struct event_sources *sources,
			struct reel_error *err);
