/* Counts as text, CSV or JSON lines, in the layouts of `perf stat`. */
#pragma once

#include "base/buffer.h"
#include "stat/counts.h"
#include "stat/options.h"

struct stat_style {
	const struct stat_options *options;
	const char *separator; /* for CSV; else NULL */
	bool is_json;
	const char *thousands; /* separates groups of digits in text; may be "" */
	bool is_repeated;
};

void put_stat_summary(struct buffer *out, const struct stat_counts *counts,
		      const struct stat_style *style);
/* `number` counts the intervals from 0. */
void put_stat_interval(struct buffer *out, const struct stat_counts *counts,
		       const struct stat_style *style, unsigned number, uint64_t end_ns);
