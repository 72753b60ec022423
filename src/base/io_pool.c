#include "base/io_pool.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/system.h"

/* A thread is added whenever all are busy, so that a blocked job delays no other. */
enum { MAX_THREADS = 256, STALL_REFILL_DIVISOR = 4 };

#define POLL_NS (2 * NS_PER_MS)

struct io_pool {
	pthread_mutex_t lock;
	pthread_cond_t has_work, job_done;
	struct io_job *oldest, *newest;
	size_t unfinished; /* queued or running */
	ARRAY(pthread_t) threads;
	bool is_ending;

	/* A token bucket of the time that callers may still spend on blocked jobs. */
	uint64_t max_stall_ns, stall_ns, refilled_at;
};

void io_job_put(struct io_job *job)
{
	if (job && atomic_fetch_sub_explicit(&job->refcount, 1, memory_order_acq_rel) == 1)
		job->free(job);
}

static struct io_job *next_job(struct io_pool *pool, pid_t tid)
{
	GUARD(&pool->lock);
	while (!pool->oldest && !pool->is_ending)
		pthread_cond_wait(&pool->has_work, &pool->lock);
	struct io_job *job = pool->oldest;

	if (job) {
		pool->oldest = job->next;
		job->tid = tid;
	}
	return job;
}

static void *run_jobs(void *argument)
{
	struct io_pool *pool = argument;
	pid_t tid = syscall(SYS_gettid);

	for (struct io_job *job; (job = next_job(pool, tid)); io_job_put(job)) {
		job->run(job);
		pthread_mutex_lock(&pool->lock);
		job->is_done = true;
		pool->unfinished--;
		pthread_mutex_unlock(&pool->lock);
		pthread_cond_broadcast(&pool->job_done);
	}
	return NULL;
}

static bool add_thread(struct io_pool *pool, struct reel_error *err)
{
	if (!array_reserve(&pool->threads, pool->threads.count + 1))
		return fail_no_memory(err);
	if (!thread_start(&pool->threads.items[pool->threads.count], "reel-io", run_jobs, pool,
			  err))
		return false;
	pool->threads.count++;
	return true;
}

struct io_pool *io_pool_new(uint64_t max_stall_ns, struct reel_error *err)
{
	struct io_pool *pool = NEW(struct io_pool, err);
	pthread_condattr_t monotonic;

	if (!pool)
		return NULL;
	*pool = (struct io_pool){ .lock = PTHREAD_MUTEX_INITIALIZER,
				  .has_work = PTHREAD_COND_INITIALIZER,
				  .max_stall_ns = max_stall_ns,
				  .stall_ns = max_stall_ns };
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&pool->job_done, &monotonic);
	if (add_thread(pool, err))
		return pool;
	io_pool_free(pool);
	return NULL;
}

void io_pool_free(struct io_pool *pool)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->is_ending = true;
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_broadcast(&pool->has_work);
	array_for (thread, &pool->threads)
		pthread_join(*thread, NULL);
	array_free(&pool->threads);
	free(pool);
}

void io_pool_submit(struct io_pool *pool, struct io_job *job)
{
	struct reel_error ignored;

	job->refcount = 2;
	pthread_mutex_lock(&pool->lock);
	*(pool->oldest ? &pool->newest->next : &pool->oldest) = job;
	pool->newest = job;
	/* Without another thread, the job only waits for its turn. */
	if (++pool->unfinished > pool->threads.count && pool->threads.count < MAX_THREADS)
		add_thread(pool, &ignored);
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_signal(&pool->has_work);
}

bool io_pool_wait_until(struct io_pool *pool, struct io_job *job, uint64_t deadline)
{
	struct timespec until = { .tv_sec = deadline / NS_PER_SECOND,
				  .tv_nsec = deadline % NS_PER_SECOND };

	GUARD(&pool->lock);
	while (!job->is_done && pthread_cond_timedwait(&pool->job_done, &pool->lock, &until) == 0)
		continue;
	return job->is_done;
}

static bool is_runnable(pid_t tid)
{
	char path[48], stat[128];

	snprintf(path, sizeof path, "/proc/self/task/%d/stat", tid);
	return read_line(AT_FDCWD, path, stat, sizeof stat) && strstr(stat, ") R ");
}

/* A job that computes, or waits for a CPU, would be no faster on its caller's thread. So only the
 * time that it is blocked counts, and a busy machine gives the same results as an idle one. */
static bool is_blocked(struct io_pool *pool, const struct io_job *job)
{
	pthread_mutex_lock(&pool->lock);
	pid_t tid = job->tid;
	bool lacks_thread = pool->unfinished > pool->threads.count;
	pthread_mutex_unlock(&pool->lock);

	return tid ? !is_runnable(tid) : lacks_thread;
}

static bool may_stall(struct io_pool *pool)
{
	GUARD(&pool->lock);
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	pool->stall_ns = MIN(pool->stall_ns + (now - pool->refilled_at) / STALL_REFILL_DIVISOR,
			     pool->max_stall_ns);
	pool->refilled_at = now;
	if (pool->stall_ns < POLL_NS)
		return false;
	pool->stall_ns -= POLL_NS;
	return true;
}

bool io_pool_run(struct io_pool *pool, struct io_job *job)
{
	io_pool_submit(pool, job);
	while (!io_pool_wait_until(pool, job, clock_ns(CLOCK_MONOTONIC) + POLL_NS))
		if (is_blocked(pool, job) && !may_stall(pool))
			break;
	return job->is_done;
}
