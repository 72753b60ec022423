/* Reads all the inputs of an analysis into one profile. */
#pragma once

#include "analysis/profile_builder.h"

/* The profile must be empty, and comes back frozen. It is the same for any number of workers. If an
 * input is itself a profile, there is no timeline. */
bool profile_load(struct profile *profile, struct analysis *analysis,
		  const struct profile_needs *asked, struct reel_error *err);
