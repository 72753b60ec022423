#include "capture/source/event_clock.h"

#include <sys/prctl.h>

#include "base/system.h"
#include "capture/source/plan.h"
#include "capture/source/ring.h"
#include "events/syscall.h"

/* Of SIDEBAND_FIELDS, only the CPU follows the time. */
enum { TIME_FROM_END = 16 };

/* A reading that took longer was preempted, and is repeated. */
#define MAX_READING_NS 100000
enum { MAX_READINGS = 4 };

/* No system call reads perf's default clock, so this has the kernel write a record: the COMM of a
 * rename to the same name. */
static uint64_t read_perf_clock(void *ring)
{
	SCOPED_BUFFER comm = { 0 };
	char name[16];

	if (prctl(PR_GET_NAME, name) != 0 || prctl(PR_SET_NAME, name) != 0)
		return 0;
	ring_read_all(ring, &comm);
	return comm.size ? load_u64(comm.data + comm.size - TIME_FROM_END, false) : 0;
}

static uint64_t read_posix_clock(void *clock)
{
	return clock_ns(*(clockid_t *)clock);
}

static struct clock_anchor read_between_wall_times(uint64_t (*read_clock)(void *), void *clock)
{
	struct clock_anchor best = { 0 };
	uint64_t shortest = UINT64_MAX;

	for (int i = 0; i < MAX_READINGS && shortest > MAX_READING_NS; i++) {
		uint64_t before = clock_ns(CLOCK_REALTIME), time = read_clock(clock);
		uint64_t took = clock_ns(CLOCK_REALTIME) - before;

		if (took < shortest)
			best = (struct clock_anchor){ time, before + (shortest = took) / 2 };
	}
	return best;
}

struct clock_anchor read_anchor(clockid_t clock)
{
	return read_between_wall_times(read_posix_clock, &clock);
}

struct clock_anchor read_event_anchor(const struct sampling_options *sampling)
{
	struct perf_event_attr attr = dummy_attr();
	SCOPED(ring_close) struct ring ring = { .fd = -1 };

	if (sampling->has_clock)
		return read_anchor(sampling->clock);
	attr.disabled = false;
	attr.comm = attr.sample_id_all = true;
	attr.sample_type = SIDEBAND_FIELDS;
	int fd = perf_event_open(&attr, 0, -1, -1, 0);

	return fd >= 0 && ring_map(&ring, fd, sysconf(_SC_PAGESIZE), false)
		       ? read_between_wall_times(read_perf_clock, &ring)
		       : (struct clock_anchor){ 0 };
}

uint64_t read_event_clock(const struct sampling_options *sampling)
{
	return read_event_anchor(sampling).time;
}
