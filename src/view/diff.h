/* Two profiles, function by function: the change in self time or count, and in share. */
#pragma once

#include "export/html/html.h"

struct diff {
	const struct profile *profiles; /* the old and the new */
	event_pair_list pairs;
};

/* Pairs the events, and fails if none of one profile compares with one of the other. The profiles
 * must outlive the diff, which is to be freed even after a failure. */
bool diff_init(struct diff *diff, const struct profile profiles[SIDE_COUNT],
	       const struct notices *notices, struct reel_error *err);
void diff_free(struct diff *diff);

bool diff_write_tables(const struct diff *diff, struct output_file *out, struct reel_error *err);

/* By how many percent the total grew, for the event where that is most; infinite from nothing. */
double diff_max_growth(const struct diff *diff, const char **event_name);
