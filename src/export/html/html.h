/* A flame graph as one page that needs no network: of one profile, or of the change between two. */
#pragma once

#include "base/output_file.h"
#include "profile/profile.h"

enum diff_side { SIDE_OLD, SIDE_NEW, SIDE_COUNT };

/* An event's id in the old profile, and in the new one. */
struct event_pair {
	uint32_t events[SIDE_COUNT];
	bool weighs_time;
};

typedef ARRAY(struct event_pair) event_pair_list;

/* Both need the state label. With a timeline, the page has one too. */
bool html_export(const struct profile *profile, struct output_file *out, struct reel_error *err);
bool html_export_diff(const struct profile profiles[SIDE_COUNT], const event_pair_list *events,
		      struct output_file *out, struct reel_error *err);
