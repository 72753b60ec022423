/* Recordings as one stream of samples with named stacks, filtered, and in order of time.
 *
 * One ordered pass applies sideband and cuts the samples into batches, workers unwind, name and
 * format each batch, and the batches reach the sink in order. */
#pragma once

#include "analysis/stack.h"
#include "base/units.h"
#include "format/metadata.h"
#include "format/unwound.h"
#include "process/table.h"
#include "tracepoint/tracepoint.h"

struct analysis;

typedef ARRAY(const char *) name_list;

/* An empty list lets everything through. Each text may hold several names, parted by commas. */
struct filter_options {
	name_list comms, events;
	name_list dsos, symbols; /* of the sample's leaf */
	int_list pids, tids, cpus;
	const char *time; /* as perf's --time: "1.5,2.5", "10%/2", "0%-10%,30%-40%"; or NULL */
};

/* For TIME_OFF and TIME_WALL the profile has one event, and its weights are nanoseconds. */
enum time_kind { TIME_CPU, TIME_OFF, TIME_WALL };

/* All that this points to must outlive the profile. */
struct analysis_options {
	name_list inputs; /* at least one; they are read in the order of their first samples */
	struct filter_options filters;
	struct binaries_options symbols; /* its notices are ignored */
	enum time_kind time_kind;
	unsigned workers;   /* 0: one for each CPU; 1: no other thread */
	unsigned max_stack; /* 0: no limit */
	/* The most memory that ordering may hold. With it, batches hold none of the input beyond
	 * their own records. 0: no such promise. */
	uint64_t order_bytes;
	bool no_inline;
	bool source_lines;
	bool with_off_cpu_event; /* with TIME_CPU, treat the "off-cpu" event like any other */
	struct notices notices;
	void (*progress)(uint64_t done_bytes, uint64_t total_bytes); /* may be NULL */
};

/* The events of one name in all inputs. */
struct stream_event {
	unsigned index;
	const char *name;
	const struct tracepoint *tracepoint; /* NULL if it is none, or has no format */
	struct perf_event_attr attr;	     /* like the tracepoint, in the input being read */
	bool is_selected;		     /* else none of its samples reach the sink */
	bool has_stacks;		     /* else each stack is just the sample's ip */
	bool weighs_time;		     /* its weights are nanoseconds */
	/* Known once all is read: what reached the sink, and what the filters on comms, pids, tids,
	 * dsos and symbols kept from it. perf counts the latter in its percentages. */
	uint64_t samples, weight, hidden_samples, hidden_weight;
};

enum thread_state { THREAD_RUNNING, THREAD_BLOCKED, THREAD_PREEMPTED };

/* Valid during the call, except `event`, the frames, and in `add` the stack and the thread. */
struct resolved_sample {
	const struct stream_event *event;
	const struct thread *thread;
	uint32_t thread_id; /* in `add`: numbers each distinct pid, tid and name, as stack.h says */
	int32_t cpu;	    /* -1 if not recorded */
	uint64_t time;	    /* of a wait: its end, so it began `weight` earlier */
	uint64_t weight;    /* the period; for a member of a group, how far its counter rose */
	enum thread_state state;
	const struct stack *stack;
	const struct record *record; /* of a wait: its off-cpu sample, or else its switch */
	const struct sample *fields; /* the record, decoded; in `add`, only with_fields */
	/* Only in `format`: each frame's run-time address, and what sample_frame_at needs. */
	const uint64_t *addresses;
	struct resolver *resolver;
	void *scratch; /* see the sink */
};

/* A record that is no sample. */
struct sideband_event {
	const struct record *record;
	const struct stream_event *event; /* NULL where record->event is */
	const struct thread *thread;	  /* the trailer's, with this record applied */
	int32_t cpu;
};

/* Any function may be NULL. `add`, `add_record` and `write` are called one at a time and in order,
 * though not on the caller's thread. The others run on several workers at once. */
struct profile_sink {
	void *context;
	bool with_fields;
	bool with_offsets; /* even with no `add`, each nameless place in a file has its own frame */
	bool with_sentinel_times; /* else a sample that has one takes the latest true time */
	bool leaf_only;	 /* skip the work of callchains: each stack is just the sample's ip */
	bool no_symbols; /* for `format` alone: there are no stacks, and no binary is read for them
			  */

	/* For totals. It makes the profile keep every distinct stack and thread. */
	bool (*add)(void *context, const struct resolved_sample *sample, struct reel_error *err);
	bool (*add_record)(void *context, const struct sideband_event *record,
			   struct reel_error *err);

	/* For streams. These two append to `out`, and `write` gets all of it in order. */
	void (*format)(void *context, const struct resolved_sample *sample, struct buffer *out);
	void (*format_record)(void *context, const struct sideband_event *record,
			      struct buffer *out);
	bool (*write)(void *context, const void *bytes, size_t size, struct reel_error *err);
	/* Samples of an event for which this is true reach `format` with no stack, unnamed. */
	bool (*needs_no_frames)(void *context, const struct stream_event *event);
	/* Bytes that `format` may keep things in. They are zeroed whenever a thread that it has
	 * seen may have been freed, and no other call uses them meanwhile. */
	size_t scratch_size;
	/* Called for each new frame, so that `format` can copy frame->label and need not make it.
	 */
	void (*label)(void *context, const struct frame *frame, struct buffer *out);
	/* Called before the first record, and when events have changed. No worker is busy then. */
	bool (*events_changed)(void *context, struct reel_error *err);

	/* For rewriting, in place of all those and the filters. It gets each of the reader's
	 * records on the caller's thread, once all that is in it has been named. The fields and the
	 * unwound callers are NULL unless it is a sample. */
	bool (*rewrite)(void *context, const struct record *record, const struct sample *fields,
			const struct callers *callers, struct reel_error *err);
};

/* Checks the options and opens the first input. */
struct analysis *analysis_open(const struct analysis_options *options, struct reel_error *err);
/* Accepts NULL. */
void analysis_free(struct analysis *analysis);
DEFINE_SCOPED(analysis_cleanup, struct analysis, analysis_free)

/* Reads every input, once. Damage is no failure here: see analysis_outcome. */
bool analysis_read(struct analysis *analysis, const struct profile_sink *sink,
		   struct reel_error *err);
/* Afterwards: sends the closing summary (lost events, short stacks, missing binaries) as notices,
 * and is false if an input was damaged. All that was readable has reached the sink even so. */
bool analysis_outcome(struct analysis *analysis, struct reel_error *err);

/* The first input's. */
const struct metadata *analysis_metadata(const struct analysis *analysis);
struct reader *analysis_reader(const struct analysis *analysis);
struct binaries *analysis_binaries(const struct analysis *analysis);

/* How many threads it works with; 0 if it has none but the caller's. */
unsigned analysis_workers(const struct analysis *analysis);

/* Later inputs may add events. Dummy events are not selected. */
size_t analysis_event_count(const struct analysis *analysis);
const struct stream_event *analysis_event_at(const struct analysis *analysis, size_t index);

struct analysis_totals {
	uint64_t samples;		/* that reached the sink */
	uint64_t first_time, last_time; /* of those */
	uint64_t lost;
	uint64_t stacks_by_end[STACK_END_COUNT];
	uint64_t stacks_without_callers; /* see resolver_lacks_callers */
};

const struct analysis_totals *analysis_totals(const struct analysis *analysis);

/* In `format`: the innermost frame at another address of the sample's process, or of the kernel. */
const struct frame *sample_frame_at(const struct resolved_sample *sample, uint64_t address);
/* In `format`, and in `add` with_fields: for put_tracepoint_text. */
struct kernel_symbolizer sample_kernel_symbolizer(const struct resolved_sample *sample);
