/* What the scheduler did, in one form for every way of recording it: the sched tracepoints, or
 * switch records beside the events of `record --off-cpu`. */
#pragma once

#include "analysis/sample.h"

/* The other side of a switch that a switch record gives. It was idle, or not recorded. */
enum { TASK_UNRECORDED = -1, TASK_COMM_SIZE = 16 };
enum { MAX_SCHED_CPUS = 1 << 14 }; /* a higher number counts as none */

enum sched_action {
	SCHED_ACTION_NONE,
	SCHED_ACTION_SWITCH,
	SCHED_ACTION_WAKEUP,
	SCHED_ACTION_MIGRATE,
	SCHED_ACTION_RUNTIME,
	SCHED_ACTION_LOST,
	SCHED_ACTION_COMM,
	SCHED_ACTION_FORK,
	SCHED_ACTION_EXIT,
	SCHED_ACTION_STACK, /* of the task that is about to leave the CPU */
	/* run_queues_follow() turns these into switches. */
	SCHED_ACTION_DISK_MARK,
	SCHED_ACTION_SWITCH_OUT,
	SCHED_ACTION_SWITCH_IN,
};

struct sched_party {
	int32_t tid;
	int32_t pid; /* 0 if unknown */
	int32_t prio;
	char comm[TASK_COMM_SIZE]; /* empty if unknown */
};

struct sched_event {
	uint64_t time;
	union {
		uint64_t state; /* of a switch: as sched_switch's prev_state */
		uint64_t runtime;
		uint64_t lost;
		bool is_live; /* of a COMM: an exec. Of a FORK: it was not synthesized. */
		struct {
			int32_t orig_cpu, target_cpu;
		};
	};
	int32_t cpu; /* -1 if it was not recorded */
	enum sched_action action;
	struct sched_party task;  /* that it is about: the one that leaves the CPU, or the child */
	struct sched_party other; /* the next task, the waker, the mover or the parent */
};

/* The letter that ps and perf give the state. A preempted task is still 'R'. */
static inline char task_state_letter(uint64_t state)
{
	return state & TASK_REPORT_MASK ? "SDTtXZPI"[__builtin_ctzll(state)] : 'R';
}

struct sched_source {
	struct sched_format format;
	enum sched_action action;
};

/* Zeroed means empty. */
struct sched_decoder {
	ARRAY(struct sched_source) by_event;
	bool has_tracepoint; /* sched_switch */
	bool has_switch_records, has_wakeups, has_runtimes, has_stack_event;
};

/* For a formatter's events_changed. */
bool sched_decoder_bind(struct sched_decoder *decoder, const event_list *events,
			struct reel_error *err);
void sched_decoder_free(struct sched_decoder *decoder);

static inline enum sched_action sched_action_of(const struct sched_decoder *decoder,
						const struct stream_event *event)
{
	return decoder->by_event.items[event->id].action;
}

/* Any thread may call these. They return false if the record says nothing of scheduling. */
bool sched_decode_sample(const struct sched_decoder *decoder, const struct resolved_sample *sample,
			 const struct sample *fields, struct sched_event *event);
bool sched_decode_sideband(const struct resolved_sample *sideband, struct sched_event *event);

/* Which task each CPU runs. Zeroed means empty. */
struct run_queue {
	int32_t current;
	int32_t disk_waiter; /* whose next wait is uninterruptible */
	bool is_known;
};

struct run_queues {
	ARRAY(struct run_queue) by_cpu;
	uint64_t switches_without_cpu;
};

/* Give it the events in order. It rewrites a switch record, and the exit or exec of a task that has
 * none for it, as a switch in *whole. It sets *whole to NONE for any other event. False when memory
 * runs out. */
bool run_queues_follow(struct run_queues *queues, const struct sched_decoder *decoder,
		       const struct sched_event *event, struct sched_event *whole);

/* Fails unless the inputs share one set of CPUs and pids. */
bool check_one_boot(const struct analysis *analysis, const char *user, struct reel_error *err);
