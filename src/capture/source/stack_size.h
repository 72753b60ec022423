/* Sizes the stack copies of live unwinding, where the user gave no size. A copy takes its whole
 * size in the ring, however little of it is stack, so the rings bound it. */
#pragma once

#include "events/plan.h"

/* perf's default, and the least that is chosen. */
enum { DEFAULT_STACK_SIZE = 8192 };

/* Returns the size of ring that would afford the largest copies, or 0 if none is to be sized. */
uint64_t stack_size_wanted_ring(const struct event_plan *plan);
/* Call this before the events are opened. */
void stack_size_fit(struct event_plan *plan, uint64_t ring_size, const struct notices *notices);
