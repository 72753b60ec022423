/* Kernel events as Perfetto's ftrace bundles, from which it builds each CPU's schedule and each
 * thread's states. */
#pragma once

#include "analysis/sched_events.h"

struct ftrace_cpu {
	struct buffer events;
	int32_t current; /* as the events so far have it */
	char comm[TASK_COMM_SIZE];
	bool has_current, has_loss;
	/* The task of its latest events, and the time of the first of them. */
	int32_t seen;
	uint64_t seen_since;
	uint64_t last_time; /* of its latest event */
};

/* Zeroed, with `out` set, means empty. A failure marks `out`. */
struct ftrace_writer {
	struct buffer *out;
	ARRAY(struct ftrace_cpu) cpus;
};

/* Any tracepoint with its fields, for ftrace_add_generic. Any thread may call this. */
void put_generic_event(struct buffer *b, const struct resolved_sample *sample,
		       const struct sample *fields);
void ftrace_add_generic(struct ftrace_writer *w, int32_t cpu_number, struct cursor event);

/* A switch, a wakeup, a fork, an exit or a loss. It ignores the others. */
void ftrace_add(struct ftrace_writer *w, const struct sched_event *event);
/* The task was running on the CPU at this time. */
void ftrace_see(struct ftrace_writer *w, int32_t cpu_number, int32_t tid, uint64_t time);
void ftrace_flush(struct ftrace_writer *w);
void ftrace_free(struct ftrace_writer *w);

/* Puts the field as a string, a signed or an unsigned number, under the number for that kind. */
struct value_fields {
	uint32_t string, signed_number, unsigned_number;
};
void put_tracepoint_value(struct buffer *b, struct value_fields numbers, const struct field *field,
			  const struct sample *fields);
