/* A flame graph as one page that needs no network: of one profile, or of the change between two. */
#pragma once

#include "analysis/profile_builder.h"
#include "base/output_file.h"
#include "symbol/source_files.h"

enum diff_side { SIDE_OLD, SIDE_NEW, SIDE_COUNT };

/* An event's id in the old profile, and in the new one. */
struct event_pair {
	uint32_t events[SIDE_COUNT];
	bool weighs_time;
};

typedef ARRAY(struct event_pair) event_pair_list;

/* What a profile is to be loaded with. A diff has no use for the last two. */
#define HTML_NEEDS                                                                           \
	{                                                                                    \
		.cpu = true, .state = true, .causes = true, .place = true, .timeline = true, \
		.intervals = true                                                            \
	}

struct html_options {
	/* That the profiles came from, so that the page can say how they were chosen. */
	const struct analysis *analyses[SIDE_COUNT];
	const struct source_options *source; /* NULL to leave out source lines */
};

/* For self time to agree with a report's, call profile_place_waits first. */
bool html_export(const struct profile *profile, const struct html_options *options,
		 struct output_file *out, struct reel_error *err);
bool html_export_diff(const struct profile profiles[SIDE_COUNT], const event_pair_list *events,
		      const struct html_options *options, struct output_file *out,
		      struct reel_error *err);
