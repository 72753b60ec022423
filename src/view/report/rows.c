#include "view/report/rows.h"

/* What the columns mean to a query. */
static const char *const label_of_column[COLUMN_COUNT] = {
	[COLUMN_COMM] = LABEL_COMM, [COLUMN_PID] = LABEL_TID, [COLUMN_TID] = LABEL_TID,
	[COLUMN_TGID] = LABEL_PID,  [COLUMN_CPU] = LABEL_CPU, [COLUMN_TRACE] = LABEL_TRACE,
};
static const enum site_key site_key_of_column[COLUMN_COUNT] = {
	[COLUMN_DSO] = SITE_DSO,	 [COLUMN_SYMBOL] = SITE_SYMBOL,
	[COLUMN_SYMOFF] = SITE_SYMOFF,	 [COLUMN_SRCLINE] = SITE_SRCLINE,
	[COLUMN_SRCFILE] = SITE_SRCFILE,
};

static bool any_event_has_stacks(const struct profile *profile)
{
	array_for (event, &profile->events)
		if (event->is_selected && event->has_stacks)
			return true;
	return false;
}

bool report_rows_run(struct report_rows *r, const struct profile *profile,
		     const struct report_options *options, const struct flat_stacks *flat,
		     const id_list *subset, unsigned workers, struct reel_error *err)
{
	const struct columns *shown = &r->table.shown;
	bool has_stacks = any_event_has_stacks(profile);
	struct query_options query = {
		.label_keys = r->label_keys,
		.sites = { .step_key = options->graph.key,
			   .full_source_paths = options->full_source_paths },
		.hide_unresolved = options->hide_unresolved,
		.subset = subset,
		.workers = workers,
		.flat = flat,
	};
	size_t label_count = 0;

	r->table = (struct report_table){ .query = &r->query,
					  .cells = &r->cells,
					  .waits = &r->waits,
					  .separator = options->separator };
	memcpy(r->table.fixed_widths, options->widths, sizeof options->widths);
	report_choose_columns(options, has_stacks && !options->no_children, &r->table.shown,
			      &r->table.order);
	for (const enum column *column = shown->items; column < shown->items + shown->count;
	     column++) {
		query.sites.keys |= site_key_of_column[*column];
		if (label_of_column[*column])
			r->label_keys[label_count++] = label_of_column[*column];
		if (*column >= COLUMN_FIRST_LABEL)
			r->label_keys[label_count++] =
				options->labels.keys[*column - COLUMN_FIRST_LABEL];
	}
	if (columns_have_time(shown)) {
		r->label_keys[label_count++] = LABEL_TIME;
		r->label_keys[label_count++] = LABEL_TOD;
	}
	query.with_children = columns_have(shown, COLUMN_CHILDREN);
	if (has_stacks && !flat && options->graph.style != GRAPH_NONE)
		query.order = (options->graph.order ? options->graph.order == ORDER_CALLER
						    : query.with_children)
				      ? CALLERS_FIRST
				      : CALLEES_FIRST;
	return query_run(&r->query, profile, &query, err) &&
	       ((label_cells_build(&r->cells, &r->query, options) &&
		 (!columns_have_waits(shown) || wait_summary_build(&r->waits, &r->query))) ||
		fail_no_memory(err));
}

void report_rows_free(struct report_rows *rows)
{
	wait_summary_free(&rows->waits);
	label_cells_free(&rows->cells);
	query_free(&rows->query);
	*rows = (struct report_rows){ 0 };
}

/* The first row whose event is not before this one. */
static size_t first_row_of(const struct query *query, uint32_t event)
{
	size_t low = 0;

	for (size_t high = query->rows.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (query_event_of(query, &query->rows.items[middle]) < event)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct query_row *report_rows_of(const struct report_rows *rows, uint32_t event, size_t *count)
{
	size_t first = first_row_of(&rows->query, event);

	*count = first_row_of(&rows->query, event + 1) - first;
	return *count ? &rows->query.rows.items[first] : NULL;
}
