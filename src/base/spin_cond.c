#include "base/spin_cond.h"

#include "base/system.h"

/* About what it costs a virtual machine to go to sleep and be woken. */
enum { SPIN_NS = 200000 };

static bool has_changed(const struct spin_cond *cond, unsigned generation)
{
	return atomic_load_explicit(&cond->generation, memory_order_relaxed) != generation;
}

void spin_cond_wait(struct spin_cond *cond, pthread_mutex_t *lock)
{
	unsigned generation = atomic_load_explicit(&cond->generation, memory_order_relaxed);

	pthread_mutex_unlock(lock);
	for (uint64_t end = clock_ns(CLOCK_MONOTONIC) + SPIN_NS;
	     !has_changed(cond, generation) && clock_ns(CLOCK_MONOTONIC) < end;)
		continue;
	pthread_mutex_lock(lock);
	if (!has_changed(cond, generation))
		pthread_cond_wait(&cond->cond, lock);
}

void spin_cond_broadcast(struct spin_cond *cond)
{
	atomic_fetch_add_explicit(&cond->generation, 1, memory_order_relaxed);
	pthread_cond_broadcast(&cond->cond);
}
