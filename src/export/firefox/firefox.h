/* The Firefox Profiler's processed format, version 49, which the site upgrades as it loads. */
#pragma once

#include "base/output_file.h"
#include "profile/profile.h"

struct firefox_options {
	bool gzip;
	unsigned workers;
};

/* The profile needs a timeline with fields, and the state label. */
bool firefox_export(const struct profile *profile, const struct firefox_options *options,
		    struct output_file *out, struct reel_error *err);
