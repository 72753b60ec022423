/* The rows of a report in order, and as text. */
#pragma once

#include "query/query.h"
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
	size_t widths[COLUMN_COUNT];
};

void table_sort(const struct report_table *table, struct query_row *rows, size_t count);
/* Sets the widths to fit these rows. */
void table_measure(struct report_table *table, const struct query_row *rows, size_t count);
void put_table_head(struct buffer *out, const struct report_table *table);
void put_table_row(struct buffer *out, const struct report_table *table,
		   const struct query_row *row);
