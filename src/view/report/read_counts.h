/* For -T: each thread's final counts, from the READ records of `record -s`. */
#pragma once

#include "analysis/analysis.h"
#include "base/buffer.h"

/* Reads the recordings again, so none may be a pipe. Appends nothing if they have no counts. */
bool put_read_counts(struct buffer *out, const struct analysis *analysis, struct reel_error *err);
