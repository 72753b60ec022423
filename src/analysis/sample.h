/* What a sample stream gives, and what its caller may ask of it. */
#pragma once

#include "analysis/events.h"
#include "analysis/frame.h"
#include "analysis/sample_labels.h"
#include "format/sample.h"
#include "process/table.h"

enum thread_state {
	THREAD_RUNNING,
	THREAD_BLOCKED,
	THREAD_PREEMPTED,
	THREAD_RUNNABLE,
	THREAD_IN_KERNEL, /* running, where an event that excludes the kernel takes no sample */
	THREAD_STATE_COUNT,
};

/* The labels of a wait. Equal causes are equal pointers, and outlast the sample. */
struct wait_cause {
	const char *state;
	const char *reason, *waker; /* NULL if unknown, or not needed */
};

enum sample_kind {
	SAMPLE_SHOWN,
	SAMPLE_HIDDEN,	 /* by a filter on threads, DSOs or symbols; it has no stack */
	SAMPLE_SIDEBAND, /* another kind of record; it has no stack and no weight */
	SAMPLE_DROPPED,	 /* never given */
};

struct resolved_sample {
	enum sample_kind kind;
	enum thread_state state;
	const struct wait_cause *cause;	  /* NULL unless it is a wait */
	const struct stream_event *event; /* NULL for sideband that has none; outlasts the sample */
	const struct thread *thread;
	const struct run *run;
	const struct recording_labels *recording;
	const struct wall_clock *wall_clock;
	const struct record *record; /* of a wait: its off-cpu sample, or else its switch */
	uint64_t time;		     /* of a wait: its end, so it began `weight` earlier */
	uint64_t weight;    /* the period; for a member of a group, how far its counter rose */
	uint32_t count;	    /* of the samples that it stands for; see sums_leaves */
	int32_t cpu;	    /* -1 if it was not recorded */
	struct stack stack; /* zero if no frames were needed */
	struct cursor text; /* what the formatter made of it */
	/* If needed: a hash of its stack, leaf and event, and one of its stack without the
	 * innermost frame. The later ones are those of a sample soon to come. */
	uint64_t hash, callers_hash, later_hash, later_callers_hash;
	const struct frame *const *later_frames;
	uint32_t later_depth;
};

/* In nanoseconds since 1970, or 0 if it is not known. */
static inline uint64_t sample_wall_time(const struct resolved_sample *sample)
{
	return wall_clock_convert(sample->wall_clock, sample->time);
}

/* What a formatter gets beside the sample. */
struct sample_details {
	const struct sample *fields; /* the record, decoded */
	const uint64_t *addresses;   /* each frame's run-time address */
	struct resolver *resolver;
	void *scratch; /* see sample_formatter */
};

/* The innermost frame at another address of the sample's process, or of the kernel. */
const struct frame *sample_frame_at(const struct sample_details *details, uint64_t address);
/* For put_tracepoint_text. */
struct kernel_symbolizer sample_kernel_symbolizer(const struct sample_details *details);

/* Turns samples into bytes on the workers, while their records are still in that core's cache.
 * Any function may be NULL. All but `events_changed` run on several threads at once. */
struct sample_formatter {
	void *context;
	void (*sample)(void *context, const struct resolved_sample *sample,
		       const struct sample_details *details, struct buffer *out);
	void (*sideband)(void *context, const struct resolved_sample *sideband, struct buffer *out);
	/* Makes frame->text, once for each distinct frame. */
	void (*frame)(void *context, const struct frame *frame, struct buffer *out);
	/* Called before the first sample, and when events have been added. No worker is busy. */
	bool (*events_changed)(void *context, const event_list *events, struct reel_error *err);
	/* True for an event whose samples need no frames. */
	bool (*skips_frames)(void *context, const struct stream_event *event);
	/* Bytes for `sample` to cache things in. They are zeroed whenever a thread that it has seen
	 * may have been freed, and no other call uses them meanwhile. */
	size_t scratch_size;
};

enum frames_needed { FRAMES_STACK, FRAMES_LEAF, FRAMES_NONE };

/* Which addresses with no symbol get a frame of their own. The others share one for each DSO,
 * because stray words in callchains would otherwise make memory grow without bound. */
enum unresolved_frames { UNRESOLVED_SHARED, UNRESOLVED_IF_MAPPED, UNRESOLVED_EACH };

/* Zeroed means whole stacks of the samples that pass the filters. */
struct sample_needs {
	enum frames_needed frames; /* with FRAMES_NONE, no binary is read */
	enum unresolved_frames unresolved;
	bool unnamed_functions; /* for addresses with no symbol; see UNNAMED_FUNCTION_FORMAT */
	enum { HASH_NONE, HASH_STACK, HASH_STACK_AND_TID } hash;
	label_mask
		labels; /* that will be looked at. Without one of its labels, a cgroup is NULL. */
	bool sideband;	/* the other records too, in their places among the samples */
	bool hidden;	/* the samples that are SAMPLE_HIDDEN too */
	bool sentinel_times; /* else a sample with such a time gets the latest true one */
	/* With FRAMES_LEAF: a thread's samples at one ip may come as one, with a count. */
	bool sums_leaves;
	bool text_only; /* the caller pulls with sample_stream_next_text */
	struct sample_formatter formatter;
};
