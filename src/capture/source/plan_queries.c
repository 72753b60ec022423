/* What the rest of the recorder asks of a finished plan. */
#include "capture/source/plan.h"

#include "format/attr.h"
#include "format/unwound.h"

enum { OTHER_FIELDS_SIZE = 1024 };

struct perf_event_attr plan_written_attr(const struct event_plan *plan, size_t event)
{
	const struct perf_event_attr *sideband = &plan->events.items[plan->sideband].attr;
	struct perf_event_attr attr = plan->events.items[event].attr;

	if (plan->events.items[event].unwinds_live) {
		attr_drop_stack_dump(&attr);
		/* Without its bit in sample_type, this only tells what the limit was. */
		attr.sample_stack_user = plan->events.items[event].attr.sample_stack_user;
		attr.sample_regs_user = plan->events.items[event].kept_registers;
		attr.sample_type |= attr.sample_regs_user ? PERF_SAMPLE_REGS_USER : 0;
	}
	attr.inherit_stat = plan->events.items[event].counts_threads;
	if (event > 0)
		return attr;
	/* The file does not list the helper events, so the first event's attr declares their
	 * records. */
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = true;
	attr.mmap_data = sideband->mmap_data;
	attr.build_id = sideband->build_id;
	attr.namespaces = sideband->namespaces;
	attr.cgroup = plan_cgroup_reporter(plan) != NULL;
	attr.ksymbol = sideband->ksymbol;
	attr.bpf_event = sideband->bpf_event;
	array_for (helper, &plan->events)
		attr.context_switch |= helper->attr.context_switch;
	return attr;
}

uint64_t plan_sample_rate(const struct event_plan *plan)
{
	uint64_t rate = 0;

	array_for (event, &plan->events) {
		const struct perf_event_attr *attr = &event->attr;
		/* Other events come in bursts that end before the kernel has adjusted the
		 * period. */
		bool is_steady = is_clock_event(attr) || attr->type == PERF_TYPE_HARDWARE;

		if (event->ring == RING_FORWARD)
			rate += attr->freq && is_steady && !attr->context_switch ? attr->sample_freq
										 : UINT32_MAX;
	}
	return rate;
}

uint64_t plan_record_size(const struct event_plan *plan)
{
	uint64_t size = 0;

	array_for (event, &plan->events) {
		const struct perf_event_attr *attr = &event->attr;
		uint64_t frames = attr->sample_type & PERF_SAMPLE_CALLCHAIN
					  ? attr->sample_max_stack ?: PERF_MAX_STACK_DEPTH
					  : 0;

		size = MAX(size, attr->sample_stack_user + 8 * frames);
	}
	return size + OTHER_FIELDS_SIZE;
}

bool plan_uses_ring(const struct event_plan *plan, enum ring_kind kind)
{
	array_for (event, &plan->events)
		if (event->ring == kind)
			return true;
	return false;
}

bool plan_unwinds_live(const struct event_plan *plan)
{
	array_for (event, &plan->events)
		if (event->unwinds_live)
			return true;
	return false;
}

const struct planned_event *plan_cgroup_reporter(const struct event_plan *plan)
{
	array_for (event, &plan->events)
		if (event->attr.cgroup)
			return event;
	return NULL;
}
