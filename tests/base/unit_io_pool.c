#include <semaphore.h>

#include "base/io_pool.h"
#include "base/system.h"
#include "unit.h"

struct test_job {
	struct io_job io;
	sem_t gate;
	atomic_bool is_freed;
};

static void wait_at_gate(struct io_job *job)
{
	sem_wait(&((struct test_job *)job)->gate);
}

static void compute(UNUSED struct io_job *job)
{
	uint64_t until = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 300 * NS_PER_MS;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < until)
		continue;
}

static void mark_freed(struct io_job *job)
{
	((struct test_job *)job)->is_freed = true;
}

static struct io_job *init_job(struct test_job *job, void (*run)(struct io_job *))
{
	*job = (struct test_job){ .io = { .run = run, .free = mark_freed } };
	sem_init(&job->gate, 0, 0);
	return &job->io;
}

TEST(a_job_that_computes_is_waited_for_beyond_the_stall_limit)
{
	struct reel_error err;
	struct io_pool *pool = io_pool_new(100 * NS_PER_MS, &err);
	struct test_job job;

	assert_true(io_pool_run(pool, init_job(&job, compute)));
	io_pool_free(pool);
	assert_false(job.is_freed);
	io_job_put(&job.io);
	assert_true(job.is_freed);
}

TEST(blocked_jobs_delay_no_other_and_finish_by_themselves)
{
	struct reel_error err;
	struct io_pool *pool = io_pool_new(10 * NS_PER_MS, &err);
	struct test_job blocked[20], quick;

	for (size_t i = 0; i < ARRAY_SIZE(blocked); i++) {
		assert_false(io_pool_run(pool, init_job(&blocked[i], wait_at_gate)));
		io_job_put(&blocked[i].io);
	}
	init_job(&quick, wait_at_gate);
	sem_post(&quick.gate);
	io_pool_submit(pool, &quick.io);
	assert_true(io_pool_wait_until(pool, &quick.io,
				       clock_ns(CLOCK_MONOTONIC) + 60 * NS_PER_SECOND));
	io_job_put(&quick.io);

	for (size_t i = 0; i < ARRAY_SIZE(blocked); i++) {
		assert_false(blocked[i].is_freed);
		sem_post(&blocked[i].gate);
	}
	io_pool_free(pool);
	for (size_t i = 0; i < ARRAY_SIZE(blocked); i++)
		assert_true(blocked[i].is_freed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_job_that_computes_is_waited_for_beyond_the_stall_limit),
		cmocka_unit_test(blocked_jobs_delay_no_other_and_finish_by_themselves),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
