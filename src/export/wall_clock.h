/* When a sample was taken, by the calendar. */
#pragma once

#include "analysis/analysis.h"

/* Nanoseconds since 1970, once the profile has been read. Exact if the recording ties its clock to
 * the wall clock; else the last sample is taken to be as old as its file. */
uint64_t wall_clock_at(const struct analysis *analysis, uint64_t time);
