/* Event specs: perf's -e syntax, resolved against this machine. */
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

/* A boolean term. If it is set, it overrides the flag that applies to all events. */
enum choice { CHOICE_UNSET, CHOICE_NO, CHOICE_YES };

/* What `stat` measures itself, with no counter. */
enum tool_event {
	TOOL_NONE,
	TOOL_DURATION_TIME,
	TOOL_USER_TIME,
	TOOL_SYSTEM_TIME,
	TOOL_EVENT_COUNT,
};

struct event_spec {
	const char *name; /* as perf would name it: "cycles:u", "sched:sched_switch" */
	/* The fields that the syntax sets: type, configs, breakpoint, exclude_*, precise_ip, pinned
	 * and exclusive. Terms may also set sample_period, freq and branch_sample_type. */
	struct perf_event_attr attr;
	const char *pmu;	/* its sysfs directory, or NULL for the generic types */
	int_list cpus;		/* the CPUs that its PMU covers; empty for all */
	bool is_uncore;		/* it can only be opened CPU-wide */
	size_t leader;		/* index of its group's leader, which may be itself */
	const char *group;	/* on a group's leader: the name, or "{anon_group}" */
	const char *filter;	/* --filter, or NULL */
	const char *tracepoint; /* its name in tracefs, whatever name= says; or NULL */
	const char *unit;	/* of its count times `scale`, such as "Joules"; or NULL */
	double scale;		/* 0 means 1 */
	enum tool_event tool;
	struct call_graph call_graph;
	enum choice time, inherit, overwrite, branches;
	bool filters_addresses; /* its PMU takes address filters */
	bool cpus_given;	/* by the term cpu= */
	bool guest_host_given;	/* G or H */
	bool privilege_given;	/* u, k or h: never fall back to user mode */
	bool precise_max;	/* P */
	bool sample_read;	/* S */
	bool weak_group;	/* W */
};

struct event_specs {
	ARRAY(struct event_spec) list;
	size_t last_added; /* index of the first event of the last -e */
	struct arena strings;
};

/* Where the kernel describes its events. Tests point both at mock trees. */
struct event_sources {
	const char *sysfs;   /* NULL: /sys */
	const char *tracefs; /* NULL: search for the mount */
	bool has_tool_events;
};

/* Adds the events of one -e argument, or none on failure. Globs and hybrid CPUs expand one name to
 * several events. A group's members follow their leader, and share its CPUs. */
bool event_specs_add(struct event_specs *specs, const char *text,
		     const struct event_sources *sources, struct reel_error *err);
/* Applies --filter to the events of the last -e. It is joined to an earlier filter with &&. */
bool event_specs_filter(struct event_specs *specs, const char *filter, struct reel_error *err);
void event_specs_free(struct event_specs *specs);

/* Parses a mode such as "fp", "fp,32", "dwarf,16384", "live", "lbr" or "no". */
bool parse_call_graph(const char *text, struct call_graph *call_graph, struct reel_error *err);
/* Parses the size of a sample's stack dump, and rounds it up to a multiple of 8. */
bool parse_stack_size(const char *text, uint32_t *size, struct reel_error *err);
/* Parses the value of -j, such as "any_call,u", into PERF_SAMPLE_BRANCH_* bits. */
bool parse_branch_filter(const char *text, uint64_t *branch_type, struct reel_error *err);
