/* The rows of a report in order, and as text. */
#pragma once

#include "query/waits.h"
#include "view/report/event_columns.h"
#include "view/report/options.h"

/* The cells that a group of labels decides. Strings are escaped for a terminal, and interned. */
struct group_cells {
	const char *comm, *trace;
	const char *labels[MAX_LABEL_COLUMNS];
	const char *time_text;
	uint64_t time;
	const char *thread_name,
		*process_name; /* the last of the tid, and of the pid's main thread */
	int32_t pid, tid, cpu;
};

/* Zeroed means empty. */
struct label_cells {
	ARRAY(struct group_cells) by_group;
	const char *titles[MAX_LABEL_COLUMNS];
	struct intern strings;
};

/* False when memory runs out. */
bool label_cells_build(struct label_cells *cells, const struct query *query,
		       const struct report_options *options);
void label_cells_free(struct label_cells *cells);

struct report_table {
	const struct query *query;
	const struct label_cells *cells;
	struct columns shown, order;
	int tie_direction; /* 1 puts the row with longer chains first, -1 last, 0 neither */
	uint64_t total_weight;
	const char *separator; /* or NULL, for aligned columns */
	const struct wait_summary *waits;
	const struct event_columns *events;  /* or NULL, for one event */
	unsigned fixed_widths[COLUMN_COUNT]; /* in the order shown; 0 if it is to be measured */
	size_t widths[COLUMN_COUNT];
};

void table_sort(const struct report_table *table, struct query_row *rows, size_t count);
/* Sets the widths to fit these rows. */
void table_measure(struct report_table *table, const struct query_row *rows, size_t count);
/* Compares rows of two tables by the first `count` columns of the first table's order. */
int table_compare_keys(const struct report_table *table, const struct query_row *row,
		       const struct report_table *other_table, const struct query_row *other,
		       unsigned count);
/* The row's total as a percentage. With several events, it is the largest. */
double table_share(const struct report_table *table, const struct query_row *row);
const char *table_title(const struct report_table *table, enum column column);

/* These two put no margin and no newline. */
void put_table_titles(struct buffer *out, const struct report_table *table);
void put_table_cells(struct buffer *out, const struct report_table *table,
		     const struct query_row *row);
void put_table_head(struct buffer *out, const struct report_table *table);
void put_table_row(struct buffer *out, const struct report_table *table,
		   const struct query_row *row);
