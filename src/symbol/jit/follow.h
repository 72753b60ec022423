/* Follows a JIT map or jitdump that may grow or be rewritten while it is in use, as it does when a
 * pipe or a series is read during the recording. Thread-safe. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "symbol/identity.h"
#include "symbol/jit/code.h"

struct jit_follower {
	const struct jit_code *_Atomic code; /* the newest stretch; NULL until there is a file */
	atomic_uint_least64_t checked_at;    /* on CLOCK_MONOTONIC_COARSE */

	pthread_mutex_t lock; /* guards what follows */
	struct file_stamp stamp;
	uint64_t tail_hash;		    /* of the last bytes before stamp.size */
	ARRAY(struct jit_code *) stretches; /* also those replaced, which a lookup may still use */
};

/* Returns NULL if memory ran out. */
struct jit_follower *jit_follower_new(void);
void jit_follower_free(struct jit_follower *follower);
/* Reads what is new in the file. The caller holds the lock. Accepts an fd of -1. */
void jit_follower_update(struct jit_follower *follower, int fd, bool is_dump);
