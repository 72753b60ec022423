/* Folded stacks, the text that flame graph tools read: "comm;root;...;leaf COUNT". */
#pragma once

#include "base/output_file.h"
#include "profile/profile.h"

struct folded_options {
	bool counts_samples; /* rather than summing their periods */
	struct notices notices;
};

bool folded_export(const struct profile *profile, const struct folded_options *options,
		   struct output_file *out, struct reel_error *err);
