/* Events as the user asked for them: perf's -e syntax, resolved against this machine. */
#pragma once

#include <linux/perf_event.h>

#include "base/arena.h"
#include "base/units.h"

enum call_graph_mode {
	CALL_GRAPH_UNSET,
	CALL_GRAPH_NONE,
	CALL_GRAPH_FP,
	CALL_GRAPH_DWARF,
	CALL_GRAPH_LBR,
	CALL_GRAPH_LIVE,
};

struct call_graph {
	enum call_graph_mode mode;
	uint32_t stack_size; /* DWARF and LIVE; 0: default */
	uint16_t max_depth;  /* FP; 0: the kernel's limit */
};

/* A term that, when given, overrides the flag for all events. */
enum choice { CHOICE_UNSET, CHOICE_NO, CHOICE_YES };

struct event_spec {
	const char *name; /* as perf would name it: "cycles:u", "sched:sched_switch" */
	/* What the syntax decides: type, configs, breakpoint, exclude_*, precise_ip, pinned and
	 * exclusive; and from terms, sample_period with freq, and branch_sample_type. */
	struct perf_event_attr attr;
	const char *pmu;	/* its folder in sysfs, or NULL for the generic types */
	int_list cpus;		/* where its PMU can count; empty: everywhere */
	bool is_uncore;		/* it cannot follow a task */
	size_t leader;		/* index of its group's leader; its own if it leads or is alone */
	const char *group;	/* on a leader of braces: the group's name, or "{anon_group}" */
	const char *filter;	/* --filter, or NULL */
	const char *tracepoint; /* its name in tracefs, whatever name= says; or NULL */
	struct call_graph call_graph;
	enum choice time, inherit, overwrite, branches;
	bool filters_addresses; /* its PMU takes address filters */
	bool cpus_given;	/* by the term cpu= */
	bool guest_host_given;	/* G or H */
	bool privilege_given;	/* u, k or h: privilege may not narrow it */
	bool precise_max;	/* P */
	bool sample_read;	/* S */
	bool weak_group;	/* W */
};

struct event_specs {
	ARRAY(struct event_spec) list;
	size_t last_added; /* index of the first event of the newest -e */
	struct arena strings;
};

/* Where the kernel describes its events. A test can make both up. */
struct event_sources {
	const char *sysfs;   /* NULL: /sys */
	const char *tracefs; /* NULL: wherever it is found */
};

/* Adds one -e argument, or on failure nothing. Globs and hybrid CPUs make several events of one
 * name. A group's members follow their leader, and share its cpus. */
bool event_specs_add(struct event_specs *specs, const char *text,
		     const struct event_sources *sources, struct reel_error *err);
/* --filter: applies to the events of the newest -e, and joins an earlier filter with &&. */
bool event_specs_filter(struct event_specs *specs, const char *filter, struct reel_error *err);
void event_specs_free(struct event_specs *specs);

/* "fp", "fp,32", "dwarf,16384", "live", "lbr", "no". */
bool parse_call_graph(const char *text, struct call_graph *call_graph, struct reel_error *err);
/* The bytes of stack in a sample, rounded up to a multiple of 8. */
bool parse_stack_size(const char *text, uint32_t *size, struct reel_error *err);
/* -j: "any_call,u" to PERF_SAMPLE_BRANCH_* bits. */
bool parse_branch_filter(const char *text, uint64_t *branch_type, struct reel_error *err);
