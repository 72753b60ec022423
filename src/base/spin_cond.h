/* A condition variable whose waiters spin for a moment before they sleep. It is for threads that
 * hand work to each other faster than the scheduler could wake one. */
#pragma once

#include <stdatomic.h>

#include "base/lock.h"

struct spin_cond {
	atomic_uint generation;
	pthread_cond_t cond;
};

#define SPIN_COND_INITIALIZER                    \
	{                                        \
		.cond = PTHREAD_COND_INITIALIZER \
	}

/* Both need the lock. Make it adaptive, or a waiter that stops spinning sleeps on that instead. */
void spin_cond_wait(struct spin_cond *cond, pthread_mutex_t *lock);
void spin_cond_broadcast(struct spin_cond *cond);
