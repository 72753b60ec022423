/* A server that holds summaries, and filters and sums them itself. Speaking to one lies above this
 * layer, so the command supplies it. */
#pragma once

#include "analysis/profile_builder.h"

struct server_query {
	const char *url;
	const struct analysis_options *options;
	/* The server applies its span and its conditions. The rest is applied afterwards, as to any
	 * imported profile, so the server may apply as much of it as pays. */
	const struct filter *filter;
	/* With a time_quantum, LABEL_TOD is each summary's start, rounded down to a multiple. */
	const struct profile_needs *needs;

	/* The server fills in the rest. */
	struct intern label_keys; /* that it has; needed only if a condition or a key names one */
	uint64_t summaries;	  /* that met the span */
	/* The wall time of those, or if there are none, of all that it has. It starts empty. */
	struct time_range extent;
};

struct profile_server {
	bool (*is_url)(const char *input);
	/* The profile is empty, and becomes what importing the summaries would make it. */
	bool (*load)(struct server_query *query, struct profile *profile, struct reel_error *err);
};
