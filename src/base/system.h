/* Clocks, CPUs and threads. */
#pragma once

#include <pthread.h>
#include <time.h>

#include "base/error.h"

uint64_t clock_ns(clockid_t clock);
/* How many CPUs this process may run on. */
unsigned usable_cpus(void);
/* The thread blocks every signal, so handlers run on the program's own threads, and a write to a
 * closed pipe fails with EPIPE. The name has at most 15 characters. */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
		  struct reel_error *err);
/* For one that the caller started. It keeps its share of the CPUs, and any policy that the user
 * chose. */
void thread_stop_preempting(pthread_t thread);
