/* Folded stacks, the text that flame graph tools read: "thread;root;...;leaf COUNT". */
#pragma once

#include "analysis/analysis.h"
#include "base/output_file.h"

struct folded_options {
	bool counts_samples; /* rather than adding up their periods */
	struct notices notices;
};

bool folded_export(struct analysis *analysis, const struct folded_options *options,
		   struct output_file *out, struct reel_error *err);
