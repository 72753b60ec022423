/* The scheduler's events of a recording, in order, with their tasks looked up. */
#pragma once

#include "analysis/sched_events.h"

struct sched_task {
	size_t index;	     /* counted from 0, for a view's own table */
	int32_t tid;	     /* each CPU has an idle task of its own, with tid 0 */
	int32_t pid, parent; /* -1 if unknown */
	char comm[TASK_COMM_SIZE];
	bool has_comm_record; /* which is preferred to a tracepoint's name, as in perf */
	bool has_exited;
	unsigned renames; /* rises when the comm or the pid changes */
};

/* A switch, wakeup, migration, runtime or loss. */
struct sched_step {
	const struct sched_event *event;
	struct sched_task *task, *other; /* NULL if unrecorded, or if the event has none */
	const char *stack;		 /* of a task that leaves the CPU, escaped; or NULL */
	/* Events may be missing before this time, so an interval that starts earlier is unknown. It
	 * may lie ahead. */
	uint64_t whole_since;
};

struct sched_totals {
	uint64_t events, lost, lost_chunks;
	uint64_t switches, missed_switches; /* the latter name another task than was running */
};

typedef ARRAY(struct sched_task *) sched_task_list;

struct sched_reader;

/* Call this before the analysis is opened. */
void sched_prepare(struct analysis_options *options);

/* With max_stack of 0, no binary is read. */
struct sched_reader *sched_reader_open(struct analysis *analysis, unsigned max_stack,
				       struct reel_error *err);
void sched_reader_close(struct sched_reader *reader);
DEFINE_SCOPED(sched_reader_cleanup, struct sched_reader, sched_reader_close)

/* False at the end, and after a failure. The step is valid until the next call. */
bool sched_reader_next(struct sched_reader *reader, struct sched_step *step);
/* Also fails if the inputs have no switches. */
bool sched_reader_finish(struct sched_reader *reader, struct reel_error *err);

/* Every task so far, also those that have exited. */
const sched_task_list *sched_reader_tasks(const struct sched_reader *reader);
const struct sched_totals *sched_reader_totals(const struct sched_reader *reader);
const struct sched_decoder *sched_reader_decoder(const struct sched_reader *reader);
/* As many as the header gives, or as have been seen. */
size_t sched_reader_cpus(const struct sched_reader *reader);

/* Warns that this many waits were left out because events were lost during them. */
void sched_note_unknown_waits(const struct analysis *analysis, uint64_t count);
