#include "capture/source/stack_size.h"

#include "format/attr.h"
#include "format/record.h"

enum {
	/* A ring must hold the samples of 1/16 s, which covers a slow file or a busy machine. */
	MIN_HOLD_DIVISOR = 16,
	/* Where memory allows, it holds twice that. */
	WANTED_HOLD_DIVISOR = 8,
	/* The samples a second that are assumed of an event whose rate nothing bounds. */
	BURST_RATE = 32768,
	MAX_CYCLES_PER_NS = 4,
	/* The kernel shortens a copy to fit the fields before it, but not those that follow. */
	ROOM_FOR_INTERRUPT_REGISTERS = 4 * KIB,
};

/* Returns 0 if the event comes in bursts, as a tracepoint does. */
static uint64_t steady_rate(const struct perf_event_attr *attr)
{
	bool is_clock = is_clock_event(attr);

	if (!attr->sample_period ||
	    (!is_clock && (attr->type == PERF_TYPE_SOFTWARE || attr->type == PERF_TYPE_TRACEPOINT ||
			   attr->type == PERF_TYPE_BREAKPOINT)))
		return 0;
	if (attr->freq)
		return attr->sample_freq;
	return NS_PER_SECOND * (is_clock ? 1 : MAX_CYCLES_PER_NS) / attr->sample_period + 1;
}

/* The steady events of a CPU share its ring, so each is sized by the sum of their rates. */
static uint64_t rate_to_afford(const struct event_plan *plan, const struct planned_event *event)
{
	uint64_t rate = steady_rate(&event->attr);

	if (!rate)
		return BURST_RATE;
	array_for (other, &plan->events)
		if (other != event && other->attr.sample_stack_user)
			rate += steady_rate(&other->attr);
	return rate;
}

uint64_t stack_size_wanted_ring(const struct event_plan *plan)
{
	uint64_t rate = 0;

	array_for (event, &plan->events)
		if (event->fits_stack_to_ring)
			rate = MAX(rate, rate_to_afford(plan, event));
	return rate * RECORD_MAX_PADDED_SIZE / WANTED_HOLD_DIVISOR;
}

void stack_size_fit(struct event_plan *plan, uint64_t ring_size, const struct notices *notices)
{
	array_for (event, &plan->events) {
		if (!event->fits_stack_to_ring)
			continue;
		uint64_t size = ring_size * MIN_HOLD_DIVISOR / rate_to_afford(plan, event);
		uint64_t max = RECORD_MAX_PADDED_SIZE -
			       (event->attr.sample_regs_intr ? ROOM_FOR_INTERRUPT_REGISTERS : 0);

		event->attr.sample_stack_user = MIN(MAX(size / KIB * KIB, DEFAULT_STACK_SIZE), max);
		notify(notices, NOTICE_DETAIL, "event %s: stack copies of %u bytes",
		       event->spec.name, event->attr.sample_stack_user);
	}
}
