/* Threads for file I/O that may block for minutes, such as on a slow NFS or FUSE mount. A caller
 * waits for its job as if it had run it itself, until the job has been blocked for too long.
 * Thread-safe. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "base/error.h"

/* Embed this as the first member. A job may outlive its caller, so it must own all that it uses. */
struct io_job {
	void (*run)(struct io_job *job);
	/* Called by whoever drops the last reference, so it must not block. */
	void (*free)(struct io_job *job);

	atomic_uint refcount;
	atomic_bool is_done;
	pid_t tid; /* of the thread that runs it, or 0 */
	struct io_job *next;
};

struct io_pool;

/* All callers together wait for blocked jobs for at most `max_stall_ns` at once, and for about a
 * quarter of the time in the long run. */
struct io_pool *io_pool_new(uint64_t max_stall_ns, struct reel_error *err);
/* Waits for every job, however long that takes. Accepts NULL. */
void io_pool_free(struct io_pool *pool);

/* Queues the job. The caller keeps a reference, to drop with io_job_put(). */
void io_pool_submit(struct io_pool *pool, struct io_job *job);
/* Submits the job and waits. Returns false if it gave up; the job then finishes by itself. */
bool io_pool_run(struct io_pool *pool, struct io_job *job);
/* Waits for a submitted job until a time on CLOCK_MONOTONIC. Returns whether it is done. */
bool io_pool_wait_until(struct io_pool *pool, struct io_job *job, uint64_t deadline);

/* Accepts NULL. */
void io_job_put(struct io_job *job);
