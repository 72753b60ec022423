#include "capture/source/event_clock.h"

#include <sys/prctl.h>

#include "base/system.h"
#include "capture/source/plan.h"
#include "capture/source/ring.h"
#include "events/syscall.h"

/* Of SIDEBAND_FIELDS, only the CPU follows the time. */
enum { TIME_FROM_END = 16 };

/* No system call reads perf's default clock, so this has the kernel write a record: the COMM of a
 * rename to the same name. */
static uint64_t read_perf_clock(void)
{
	struct perf_event_attr attr = dummy_attr();
	SCOPED(ring_close) struct ring ring = { .fd = -1 };
	SCOPED_BUFFER comm = { 0 };
	char name[16];

	attr.disabled = false;
	attr.comm = attr.sample_id_all = true;
	attr.sample_type = SIDEBAND_FIELDS;
	if (!ring_map(&ring, perf_event_open(&attr, 0, -1, -1, 0), sysconf(_SC_PAGESIZE), false) ||
	    prctl(PR_GET_NAME, name) != 0 || prctl(PR_SET_NAME, name) != 0)
		return 0;
	ring_read_all(&ring, &comm);
	return comm.size ? load_u64(comm.data + comm.size - TIME_FROM_END, false) : 0;
}

uint64_t read_event_clock(const struct sampling_options *sampling)
{
	return sampling->has_clock ? clock_ns(sampling->clock) : read_perf_clock();
}
