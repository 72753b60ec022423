/* A row of the profiler's timeline, which its format calls a thread. Each has its own tables. */
#pragma once

#include "analysis/analysis.h"
#include "export/paths.h"

enum category {
	CATEGORY_OTHER,
	CATEGORY_USER,
	CATEGORY_KERNEL,
	CATEGORY_JIT,
	CATEGORY_TRACEPOINT,
};

/* In both, `stack` is the stack's id, until put_track makes it a row of the stack table. */
struct track_sample {
	uint64_t time, weight;
	uint32_t stack;
	bool is_running;
};

struct track_marker {
	uint64_t time;
	const struct stream_event *event;
	uint32_t stack;
	uint32_t fields_size;
};

struct track {
	const struct thread *thread; /* with the last of its names */
	/* Of its samples. A track holds those of one event, so a thread gets one more track for
	 * each event after the profile's first. */
	const struct stream_event *event;
	bool is_extra;
	ARRAY(struct track_sample) samples;
	ARRAY(struct track_marker) markers;
	struct buffer marker_fields; /* of each marker in turn */
};

struct known_frame {
	const struct frame *frame;
	uint32_t label;
};

/* What all tracks share. */
struct track_context {
	struct labels labels;
	struct paths paths; /* each step is a frame's id */
	ARRAY(uint32_t) path_by_stack;
	ARRAY(struct known_frame) frames; /* by id */
	ARRAY(uint32_t) library_by_dso;	  /* an index plus one; 0 for code that is in no file */
	struct map process_names;	  /* by pid */
	uint64_t origin;		  /* the time that is zero */
	bool weighs_time;		  /* else each sample counts as one */
};

typedef ARRAY(uint32_t) row_list;

/* Several tracks may be put at once, each with a scratch list of its own, which may then serve
 * another. A track can be put only once. Sets b->failed for want of memory. */
void put_track(struct buffer *b, struct track *track, const struct track_context *context,
	       row_list *scratch);
void track_free(struct track *track);

void put_milliseconds(struct buffer *b, uint64_t ns);
