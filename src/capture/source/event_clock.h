/* Dates the records that the recorder synthesizes while it runs. */
#pragma once

#include "capture/options.h"
#include "format/wall_clock.h"

/* Returns the time on the events' clock, or 0 if it cannot be read. */
uint64_t read_event_clock(const struct sampling_options *sampling);

/* These read a clock and the wall clock at one instant. The time is 0 on failure, with errno set.
 */
struct clock_anchor read_event_anchor(const struct sampling_options *sampling);
struct clock_anchor read_anchor(clockid_t clock);
