/* Two profiles, function by function: the change in time or count, and in share. */
#pragma once

#include "analysis/analysis.h"
#include "base/output_file.h"

struct diff;

/* Reads both profiles, which must outlive the result. Fails if no event of one compares with an
 * event of the other. */
struct diff *diff_read(struct analysis *old, struct analysis *new, bool with_page,
		       const struct notices *notices, struct reel_error *err);
void diff_free(struct diff *diff);
DEFINE_SCOPED(diff_cleanup, struct diff, diff_free)

bool diff_write_tables(const struct diff *diff, struct output_file *out, struct reel_error *err);
/* Needs with_page. */
bool diff_write_page(struct diff *diff, struct output_file *out, struct reel_error *err);

/* By how many percent the total grew, for the event where that is most; infinite from nothing. */
double diff_max_growth(const struct diff *diff, const char **event_name);
