/* Samples as JSON, in the schema of `perf data convert --to-json`. */
#pragma once

#include "analysis/profile.h"
#include "base/output_file.h"

/* Call this before profile_open. */
void json_prepare(struct profile_options *options);
bool json_export(struct profile *profile, struct output_file *out, struct reel_error *err);
