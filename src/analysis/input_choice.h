/* Which inputs there are: those that were named, and the members of directories, less the ones
 * that cannot matter or would count twice. */
#pragma once

#include "analysis/inputs.h"

/* Fills in inputs->all. Leaves out what its name or header shows to lie outside the span. */
bool inputs_list(struct inputs *inputs, const struct analysis_options *options,
		 struct reel_error *err);
/* Call this once they have been probed. It drops members from the lists of recordings and profiles,
 * and says what it left out. */
bool inputs_choose(struct inputs *inputs, const struct analysis_options *options,
		   struct reel_error *err);
