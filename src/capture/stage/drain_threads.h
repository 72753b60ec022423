/* Assigns the CPUs' rings to drain threads, as --threads specifies. */
#pragma once

#include "capture/options.h"

/* Stores each CPU's thread index in `thread_of`, and returns the number of threads. */
unsigned assign_drain_threads(const struct record_io_options *io, const int_list *cpus,
			      unsigned *thread_of);
