/* The events of a sample stream, and what each event of an input is to it. */
#pragma once

#include "analysis/analysis.h"
#include "format/attr.h"
#include "tracepoint/sched.h"

/* An event as some inputs define it. It never changes, and lasts as long as its stream. Inputs that
 * give one event different attrs or tracepoint formats have one of these each. */
struct stream_event {
	unsigned id;	/* in the stream's list */
	unsigned index; /* shared by all definitions of one event, and also counted from 0 */
	const char *name;
	uint32_t nth; /* among its input's events of that name */
	struct perf_event_attr attr;
	const struct tracepoint *tracepoint; /* NULL if it is none, or has no format */
	bool is_selected;		     /* else the stream has none of its samples */
	bool has_stacks;		     /* else each stack is just the sampled ip */
	bool weighs_time;		     /* its weights are nanoseconds */
};

typedef ARRAY(const struct stream_event *) event_list;

/* Zeroed, with `analysis` set, means empty. */
struct event_table {
	struct analysis *analysis;
	event_list all; /* with off-CPU or wall time, only the one event that stands for it */
	struct intern names, definitions, tracing_data;
	ARRAY(struct tracepoints *) tracepoints; /* by tracing data */
	struct arena storage;
};

enum event_role {
	ROLE_NONE,
	ROLE_SAMPLES,
	ROLE_CPU_TIME,	  /* its samples stand for the on-CPU part of wall time */
	ROLE_WAIT_STACKS, /* its samples are taken as threads leave the CPU */
	ROLE_DISK_WAITS,  /* the same, but only before an uninterruptible wait */
	ROLE_WAKEUPS,
	ROLE_WAKER_STACKS, /* wakeups whose stacks are joined to the waits that they end */
};

struct input_event {
	const struct stream_event *event;
	enum event_role role;
	const struct sched_format *sched; /* for the roles after ROLE_CPU_TIME; may be NULL */
};

/* What an input's events mean for off-CPU and wall time. */
struct offcpu_kinds {
	bool marks_disk_waits; /* so every other blocked thread is asleep */
	bool excludes_kernel;  /* the event that stands for on-CPU time does */
};

/* Zeroed means empty. */
struct input_events {
	ARRAY(struct input_event) by_index;
	bool defers_callchains;
	struct offcpu_kinds offcpu;
};

/* Matches an input's events to the table's, and adds those that are new. Call it again whenever
 * the metadata may have changed. */
bool event_table_bind(struct event_table *table, const struct metadata *metadata,
		      struct input_events *events, struct reel_error *err);
void event_table_free(struct event_table *table);

static inline bool has_branch_call_stack(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}
