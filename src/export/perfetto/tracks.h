/* The process tree, and what lies on a thread's own tracks: tracepoints, waits and counters. */
#pragma once

#include "export/perfetto/ftrace.h"

struct thread_track {
	struct thread *thread; /* as it was last described; referenced */
	int32_t parent_pid;
	uint64_t uuid; /* 0 until it is needed */
	struct buffer next_wait;
	bool is_waiting, has_exited;
	uint64_t last_time;		      /* of its latest event */
	ARRAY(struct counter_track) counters; /* by event */
};

/* Zeroed, with the first two set, means empty. A failure marks `out`. */
struct thread_tracks {
	struct buffer *out;
	struct ftrace_writer *ftrace;
	struct map by_tid;
	size_t exits_since_reap;
	uint64_t last_uuid, loss_uuid;
	struct buffer body;
};

/* Describes the thread if it is new or has changed. Returns NULL for the idle task, for a task with
 * no tid, and after a failure. */
struct thread_track *track_of_thread(struct thread_tracks *t, const struct thread *thread,
				     uint64_t time);
/* Follows forks, exits and losses, and begins and ends waits. */
void tracks_follow(struct thread_tracks *t, const struct sched_event *event);
/* Ends every wait, and every thread that has exited. */
void tracks_finish(struct thread_tracks *t, uint64_t time);
void tracks_free(struct thread_tracks *t);

/* The name and arguments of a mark or a wait. Any thread may call these. A frame's text is its
 * wait_reason_in(). */
void put_mark_body(struct buffer *b, const struct resolved_sample *sample,
		   const struct sample *fields);
void put_wait_body(struct buffer *b, const struct stack *stack);

void track_add_mark(struct thread_tracks *t, struct thread_track *track, uint64_t time,
		    struct cursor body);
void track_end_wait(struct thread_tracks *t, struct thread_track *track, uint64_t time);
/* The sample's weight is how far its counter has risen. */
void track_add_count(struct thread_tracks *t, struct thread_track *track,
		     const struct resolved_sample *sample);
