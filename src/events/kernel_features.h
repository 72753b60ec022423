/* The parts of an attr that older kernels do not know. */
#pragma once

#include "events/plan.h"

/* Removes from the plan what this kernel lacks, and says what is lost. It fails if that would be a
 * sample field that the user asked for. */
bool fit_plan_to_kernel(struct event_plan *plan, const struct notices *notices,
			struct reel_error *err);
bool kernel_samples_cgroups(void);
