/* A row of the profiler's timeline, which its format calls a thread. Each has its own tables. */
#pragma once

#include "base/json.h"
#include "query/functions.h"

enum category {
	CATEGORY_OTHER,
	CATEGORY_USER,
	CATEGORY_KERNEL,
	CATEGORY_JIT,
	CATEGORY_TRACEPOINT,
	CATEGORY_PYTHON,
};

struct track {
	int32_t pid, tid;
	const char *comm; /* the thread's last */
	/* Of its samples, or PROFILE_NONE. A track has those of one event, so a thread gets an
	 * extra track for each event after the profile's main one. */
	uint32_t event;
	bool is_extra;
	id_list samples, markers; /* in the profile's timeline */
	id_list sample_stacks;	  /* put_track turns these into rows of its stack table */
	uint64_t last_time;
	bool is_unordered; /* as when inputs overlap, or a recorder broke its rounds */
};

typedef ARRAY(struct track) track_list;

/* A row of the profile, as tracks see it. It is small, because samples visit rows at random. */
struct track_row {
	uint32_t stack;
	uint32_t thread : 31, is_wait : 1;
};

/* What all tracks share, and only read. */
struct track_context {
	const struct profile *profile;
	ARRAY(struct track_row) rows;
	struct function_index functions; /* it knows every frame of every stack */
	id_list library_by_dso;		 /* an index plus one; 0 for code that is in no file */
	bool weighs_time;		 /* else each sample counts as one */
};

enum { COLUMN_PART_ROWS = 1 << 14 };

struct track_tables;
/* Puts the values for these ids, each followed by a comma. */
typedef void values_writer(const struct track_tables *tables, const uint32_t *ids, size_t count,
			   struct buffer *out);

/* Consecutive values of a column. */
struct column_part {
	const struct track_tables *tables;
	values_writer *put; /* or NULL, if every value is `constant` */
	const char *constant;
	const id_list *ids;
	size_t first, end;
};

/* Has other threads put the parts of a large track. */
struct part_queue {
	/* Takes the text so far, which the part is to follow. */
	void (*add)(void *context, struct buffer *text, const struct column_part *part);
	/* Returns when no part is in use. */
	void (*wait)(void *context);
	void *context;
};

/* A track's row plus one, by the profile's id. Between tracks, all are 0. */
struct track_scratch {
	id_list stacks, frames, functions, resources, events;
};

/* Several tracks may be put at once, each with a scratch of its own, which may then serve
 * another. The queue may be NULL. Marks the buffer failed when memory runs out. */
void put_track(struct json *j, struct track *track, const struct track_context *context,
	       struct track_scratch *scratch, const struct part_queue *queue);
void put_column_part(struct buffer *out, const struct column_part *part);
void track_scratch_free(struct track_scratch *scratch);
void track_free(struct track *track);

void json_milliseconds(struct json *j, uint64_t ns);
