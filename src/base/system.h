/* Clocks, CPUs and threads. */
#pragma once

#include <pthread.h>
#include <time.h>

#include "base/error.h"

uint64_t clock_ns(clockid_t clock);
/* Returns the number of CPUs in this process's affinity mask. */
unsigned usable_cpus(void);
/* The thread blocks every signal, so handlers run on the program's own threads, and a write to a
 * closed pipe fails with EPIPE. The name has at most 15 characters. */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
		  struct reel_error *err);

/* For fresh memory that is about to be filled, since one call is cheaper than a fault for each
 * page. A page that is read before it is written, as in a hash table, would even fault twice,
 * and the second fault interrupts every other CPU that runs one of our threads. */
void prefault(void *memory, size_t size);
/* As calloc, prefaulted, for a table that is filled in random order. */
void *calloc_table(size_t count, size_t item_size);
/* Zeroed and aligned to a page, which calloc is not. NULL when memory runs out. */
void *map_zeroed(size_t size);
void unmap_zeroed(void *memory, size_t size);
