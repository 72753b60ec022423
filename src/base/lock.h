/* Scoped locking. */
#pragma once

#include <pthread.h>

#include "base/common.h"

static inline void unlock_mutex(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

/* Holds the mutex to the end of the enclosing scope. */
#define GUARD(mutex) \
	SCOPED(unlock_mutex) UNUSED pthread_mutex_t *guard_ = (pthread_mutex_lock(mutex), mutex)
