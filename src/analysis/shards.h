/* Divides the inputs into shards that can be summed independently of each other. */
#pragma once

#include "analysis/record_source.h"

struct shard {
	part_list parts; /* recordings of one run, or else profiles */
	uint64_t size;	 /* in bytes, as far as that is known */
};

typedef ARRAY(struct shard) shard_list;

/* Both are false when memory runs out. */

/* The result depends only on the inputs, and not on the number of workers. It is never empty. */
bool shard_recordings(shard_list *shards, const struct analysis *analysis);
/* Into at most this many. */
bool shard_profiles(shard_list *shards, const struct analysis *analysis, unsigned count);

void shards_free(shard_list *shards);
