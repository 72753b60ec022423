/* The query behind a report's columns, and its rows by event. */
#pragma once

#include "view/report/table.h"

/* Zeroed means empty. It must not move once it has run. */
struct report_rows {
	const char *label_keys[COLUMN_COUNT + 1];
	struct query query;
	struct label_cells cells;
	struct wait_summary waits;
	struct report_table table; /* with its columns chosen */
};

/* `flat`, `subset` and `workers` are as in query_options. The first two may be NULL. */
bool report_rows_run(struct report_rows *rows, const struct profile *profile,
		     const struct report_options *options, const struct flat_stacks *flat,
		     const id_list *subset, unsigned workers, struct reel_error *err);
/* Leaves it zeroed. */
void report_rows_free(struct report_rows *rows);
/* Returns the event's first row, or NULL. */
struct query_row *report_rows_of(const struct report_rows *rows, uint32_t event, size_t *count);
