/* The rows of a report in order, and as text. */
#pragma once

#include "view/report/rows.h"

struct table {
	const struct tally *tally;
	struct columns shown, order;
	bool with_children;
	int tie_direction; /* 1 puts the row with longer chains first, -1 last, 0 neither */
	uint64_t total_weight;
	const char *separator; /* or NULL, for aligned columns */
	size_t widths[COLUMN_COUNT];
};

void table_sort(const struct table *table, struct rows *rows);
/* Sets the widths to fit these rows. */
void table_measure(struct table *table, const struct row *rows, size_t count);
void put_table_head(struct buffer *out, const struct table *table);
void put_table_row(struct buffer *out, const struct table *table, const struct row *row);
