/* Puts probed recordings in time order, and leaves out those that --time does not need. */
#pragma once

#include "analysis/inputs.h"

/* inputs->recordings comes in the order in which they were given, and is not empty. False when
 * memory runs out. */
bool inputs_put_in_order(struct inputs *inputs, const struct analysis_options *options,
			 const struct time_ranges *times);
