/* Whether -s can work. */
#pragma once

#include "events/plan.h"

/* Warns if the plan asks for per-thread counts that the kernel will not give. */
void warn_if_no_thread_counts(const struct event_plan *plan, const struct notices *notices);
