/* Shares the CPUs' rings out among drain threads. */
#pragma once

#include "capture/options.h"

/* Fills in, for each of the CPUs, the number of its thread, and gives how many threads there are.
 */
unsigned assign_drain_threads(const struct record_io_options *io, const int_list *cpus,
			      unsigned *thread_of);
