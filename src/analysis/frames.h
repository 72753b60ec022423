/* Names each distinct place once. Any thread may call these; they lock, so cache what they give. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/dso_table.h"

struct code_addr {
	const struct dso *dso;
	uint64_t offset;
	bool is_return;		  /* the offset follows a call, which is what is to be named */
	bool is_data;		  /* not executable, so it has no name */
	struct symbol jit_symbol; /* what JIT code was there at the time */
};

/* One part of a table from keys to objects. Workers seldom want the same part at once. */
struct shard {
	pthread_mutex_t lock;
	struct intern keys;
	ARRAY(void *) objects;
	struct arena storage;
};

enum { SHARD_COUNT = 32 };

struct frames {
	const struct analysis_options *options;
	const struct profile_sink *sink;
	const struct frame *truncated_frames[STACK_END_COUNT], *blocked_frame, *preempted_frame;

	struct shard places[SHARD_COUNT], functions[SHARD_COUNT]; /* locked in this order */
};

bool frames_init(struct frames *frames, const struct analysis_options *options,
		 const struct profile_sink *sink, const struct dso_table *dsos,
		 struct reel_error *err);
void frames_free(struct frames *frames);

/* The innermost frame at the place; NULL when memory runs out. */
const struct frame *frames_at(struct frames *frames, const struct code_addr *place);
