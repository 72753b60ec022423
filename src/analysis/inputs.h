/* Looking at the inputs before they are read. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/time_ranges.h"

/* Sorts them by the time of their first samples, unless one of them can be read only once. */
bool inputs_sort(name_list *paths, struct reel_error *err);
/* From their first sample to their last. */
bool inputs_span(const name_list *paths, struct time_range *span, struct reel_error *err);

bool input_is_stream(const char *path);
