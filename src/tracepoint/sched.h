/* The scheduler's tracepoints. Their layouts differ between kernels, so fields are found by name.
 */
#pragma once

#include "tracepoint/tracepoint.h"

enum sched_kind {
	SCHED_KIND_NONE,
	SCHED_KIND_SWITCH,
	SCHED_KIND_WAKING, /* in the waker, before the task is on a run queue */
	SCHED_KIND_WAKEUP, /* once it is, perhaps on its own CPU */
	SCHED_KIND_WAKEUP_NEW,
	SCHED_KIND_MIGRATE,
	SCHED_KIND_RUNTIME,
	SCHED_KIND_FORK,
};

/* A field that the tracepoint lacks is empty, and reads as zero or as no text. */
struct sched_format {
	enum sched_kind kind;
	struct field common_flags, common_pid;
	/* Of the task that the event is about: the one that leaves the CPU, or the parent. */
	struct field comm, pid, prio;
	struct field next_comm, next_pid, next_prio; /* or of the child */
	struct field state;
	struct field cpu, orig_cpu; /* that it is woken on or moves to, and that it moves from */
	struct field runtime;
};

/* Accepts NULL. */
struct sched_format sched_format_of(const struct tracepoint *tracepoint);

static inline bool sched_is_wakeup(const struct sched_format *format)
{
	return format->kind >= SCHED_KIND_WAKING && format->kind <= SCHED_KIND_WAKEUP_NEW;
}

static inline int64_t sched_number(const struct field *field, const uint8_t *raw, size_t raw_size)
{
	return field->number_size ? (int64_t)field_number(field, raw, raw_size) : 0;
}

/* Bits of common_flags, and of a switch's prev_state. */
enum { TRACE_FLAG_HARDIRQ = 0x08, TRACE_FLAG_SOFTIRQ = 0x10 };
enum {
	TASK_INTERRUPTIBLE = 1,
	TASK_UNINTERRUPTIBLE = 2,
	EXIT_DEAD = 0x10,
	EXIT_ZOMBIE = 0x20,
	TASK_REPORT_MASK = 0xff,
	TASK_PREEMPTED = 0x100,
};

static inline bool sched_is_in_interrupt(const struct sched_format *format, const uint8_t *raw,
					 size_t raw_size)
{
	return sched_number(&format->common_flags, raw, raw_size) &
	       (TRACE_FLAG_HARDIRQ | TRACE_FLAG_SOFTIRQ);
}
