/* For --group: one table with a column of each amount for each event. */
#pragma once

#include "query/query.h"

/* Zeroed means empty. */
struct event_columns {
	id_list events;			/* those that have samples */
	ARRAY(uint64_t) total_weights;	/* by column; the caller sets them */
	ARRAY(struct query_row) merged; /* for each set of keys, a copy of its first event's row */

	id_list twin_by_group; /* the same for groups that differ only in their event */
	struct map merged_by_keys;
	ARRAY(const struct query_row *) members; /* by merged row and column; may be NULL */
};

/* False when memory runs out. The query's rows must stay where they are. */
bool event_columns_build(struct event_columns *columns, const struct query *query);
void event_columns_free(struct event_columns *columns);
/* The row with the same keys in that column, or NULL. */
const struct query_row *event_columns_row(const struct event_columns *columns,
					  const struct query_row *row, size_t column);
