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
	/* With a time_quantum, LABEL_TOD is each summary's start, rounded down to a multiple.
	 * With `intervals` and none, the server chooses one, and gives it as origin.interval. */
	const struct profile_needs *needs;
	/* The server adds the keys that it has, if a condition or the needs name any. */
	struct intern *label_keys;
};

struct profile_server {
	bool (*is_url)(const char *input);
	/* The profile is empty, and becomes what importing the summaries would make it. If none
	 * meets the span, origin.seen must have the wall time of them all. */
	bool (*load)(const struct server_query *query, struct profile *profile,
		     struct reel_error *err);
};

/* Sets each event's is_selected, as will be done after `load`. */
void select_imported_events(struct profile *imported, const struct analysis_options *options,
			    const struct filter *filter);
