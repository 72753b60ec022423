/* Collects the processes that ran JIT code and published no map, for one warning for each runtime.
 * Thread-safe. */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "base/map.h"
#include "symbol/jit/runtime.h"

struct unmapped_jits {
	pthread_mutex_t lock;
	struct map runtime_by_pid;
};

void unmapped_jits_add(struct unmapped_jits *jits, int32_t pid, enum jit_runtime runtime);
void unmapped_jits_warn(struct unmapped_jits *jits, const struct notices *notices);
