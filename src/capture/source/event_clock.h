/* Dates the records that the recorder synthesizes while it runs. */
#pragma once

#include "capture/options.h"

/* Returns the time on the events' clock, or 0 if it cannot be read. */
uint64_t read_event_clock(const struct sampling_options *sampling);
