#include "capture/stage/drain_threads.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"

/* Returns the lowest CPU in this CPU's core, package or NUMA node. If sysfs lacks the data, each
 * CPU is its own core or package, and all are in one node. */
static int first_of_group(enum drain_thread_spec spec, int cpu)
{
	int64_t first = cpu;
	char path[96];

	if (spec == DRAIN_BY_NODE) {
		for (int node = 0; node < 1024; node++) {
			snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/node%d/cpulist",
				 cpu, node);
			if (read_number(AT_FDCWD, path, &first))
				return first;
		}
		return 0;
	}
	snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/%s_siblings_list", cpu,
		 spec == DRAIN_BY_CORE ? "thread" : "core");
	if (spec != DRAIN_BY_CPU)
		read_number(AT_FDCWD, path, &first);
	return first;
}

unsigned assign_drain_threads(const struct record_io_options *io, const int_list *cpus,
			      unsigned *thread_of)
{
	unsigned threads = 0;

	if (io->thread_spec == DRAIN_BY_COUNT) {
		threads = MIN(MAX(io->drain_threads, 1), cpus->count);
		for (size_t i = 0; i < cpus->count; i++)
			thread_of[i] = i * threads / cpus->count;
		return threads;
	}
	for (size_t i = 0; i < cpus->count; i++) {
		int first = first_of_group(io->thread_spec, cpus->items[i]);
		size_t peer = 0;

		while (peer < i && cpus->items[peer] != first)
			peer++;
		thread_of[i] = peer < i ? thread_of[peer] : threads++;
	}
	return threads;
}
