/* Turns the events and flags that were asked for into attrs for the kernel. */
#pragma once

#include "capture/options.h"
#include "events/plan.h"

/* Whatever the sampled events' layouts are, records in a sideband ring end with these. */
#define SIDEBAND_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

#define OFF_CPU_EVENT "off-cpu"

bool plan_make(struct event_plan *plan, struct record_options *options,
	       const struct event_target *target, struct reel_error *err);
/* The attr that describes a listed event's records as they reach the file. */
struct perf_event_attr plan_written_attr(const struct event_plan *plan, size_t event);
/* The samples a second that one CPU may put in its forward ring; UINT32_MAX or more if no frequency
 * holds them back. */
uint64_t plan_sample_rate(const struct event_plan *plan);
bool plan_uses_ring(const struct event_plan *plan, enum ring_kind kind);
bool plan_unwinds_live(const struct event_plan *plan);
