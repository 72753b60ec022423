/* Each process's recent address spaces, so that workers can unwind samples in any order. One thread
 * adds versions, and any thread may look them up. */
#pragma once

#include <pthread.h>

#include "process/table.h"

struct map_history {
	pthread_mutex_t lock;
	struct map versions_by_pid;
};

#define MAP_HISTORY_EMPTY ((struct map_history){ .lock = PTHREAD_MUTEX_INITIALIZER })

/* A version that is no newer than the last replaces it, so `since` 0 amends the last. */
bool map_history_add(struct map_history *history, int32_t pid, uint64_t since,
		     struct address_space *space, struct reel_error *err);
/* Returns a new reference, which the caller puts, or NULL. */
struct address_space *map_history_find(struct map_history *history, int32_t pid, uint64_t time);
/* Drops the versions replaced before the given time, and the processes no longer in `table`. */
void map_history_prune(struct map_history *history, uint64_t before,
		       const struct process_table *table);
void map_history_free(struct map_history *history);
