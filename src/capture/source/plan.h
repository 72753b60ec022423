/* Builds the recorder's event plan: the attrs for the requested events and flags. */
#pragma once

#include "capture/options.h"
#include "events/plan.h"

/* The sample_id fields of every record in a sideband ring, whatever the sampled events use. */
#define SIDEBAND_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

bool plan_make(struct event_plan *plan, struct record_options *options,
	       const struct event_target *target, struct reel_error *err);
/* Returns the attr that describes a listed event's records as they are written to the file. */
struct perf_event_attr plan_written_attr(const struct event_plan *plan, size_t event);
/* Returns the samples per second that one CPU may write to its forward ring, or at least UINT32_MAX
 * if no frequency bounds the rate. */
uint64_t plan_sample_rate(const struct event_plan *plan);
/* Returns an estimate of the largest record's size. */
uint64_t plan_record_size(const struct event_plan *plan);
bool plan_uses_ring(const struct event_plan *plan, enum ring_kind kind);
bool plan_unwinds_live(const struct event_plan *plan);
/* Returns the event that reports new cgroups, or NULL. */
const struct planned_event *plan_cgroup_reporter(const struct event_plan *plan);
