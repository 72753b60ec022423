/* Shares the CPUs' rings out among drain threads. */
#pragma once

#include "capture/options.h"

/* Fills in, for each of the CPUs, the number of its thread, and gives how many threads there are.
 */
unsigned assign_drain_threads(const struct flow_options *flow, const int_list *cpus,
			      unsigned *thread_of);
