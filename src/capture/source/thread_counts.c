#include "capture/source/thread_counts.h"

#include <sched.h>
#include <sys/wait.h>

#include "capture/source/ring.h"
#include "events/syscall.h"

/* Many kernels accept inherit_stat and then write no READ record, so a child tries it. Returns
 * false if the trial cannot be made. */
static bool kernel_omits_counts(void)
{
	struct perf_event_attr attr = dummy_attr();
	SCOPED_CLOSE int prevents_swap = perf_event_open(&attr, 0, -1, -1, 0);
	SCOPED(ring_close) struct ring ring = { .fd = -1 };

	attr.disabled = false;
	attr.inherit = attr.inherit_stat = true;
	if (prevents_swap < 0 || !ring_map(&ring, perf_event_open(&attr, 0, sched_getcpu(), -1, 0),
					   sysconf(_SC_PAGESIZE), false))
		return false;
	pid_t child = fork();

	if (child == 0)
		_exit(0);
	if (child < 0)
		return false;
	TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	return ring_head(&ring) == 0;
}

void warn_if_no_thread_counts(const struct event_plan *plan, const struct notices *notices)
{
	bool is_requested = false, is_inherited = false;

	array_for (event, &plan->events) {
		is_requested |= event->counts_threads;
		is_inherited |= event->counts_threads && event->attr.inherit;
	}
	if (is_requested && !is_inherited)
		notify(notices, NOTICE_WARNING,
		       "-s will record no counts: the kernel gives them only for threads that "
		       "inherit the events, and here none does");
	else if (is_requested && kernel_omits_counts())
		notify(notices, NOTICE_WARNING,
		       "-s will record no counts: this kernel does not write them when a thread "
		       "exits; 'perfreel report --sort tid --show-total-period' estimates them");
}
