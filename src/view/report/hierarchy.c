#include "view/report/hierarchy.h"

enum { LEVEL_INDENT = 3 };

struct hierarchy_walk {
	struct buffer *out;
	struct hierarchy *hierarchy;
	uint32_t event;
	const struct graph_view *view;
	struct call_threshold threshold;
	double min_weight;
};

bool hierarchy_run(struct hierarchy *h, const struct profile *profile,
		   const struct report_options *options, struct reel_error *err)
{
	struct report_options level = *options;
	struct columns shown, order;

	report_choose_columns(options, false, &shown, &order);
	for (unsigned i = 0; i < shown.count; i++)
		if (shown.items[i] >= COLUMN_FIRST_KEY)
			columns_add(&h->keys, shown.items[i]);
	if (!h->keys.count)
		return fail(err, REEL_INVALID, "--hierarchy needs a sort key, such as comm or sym");
	if (!(h->levels = allocate(h->keys.count, sizeof *h->levels, err)))
		return false;
	level.no_children = true;
	level.fields.count = level.sort.count = 0;
	while (h->depth < h->keys.count) {
		struct report_rows *rows = &h->levels[h->depth];
		struct columns *by = &rows->table.order;

		/* The rows of one parent are side by side, and the heaviest of them is first. */
		struct columns parents_first = level.sort;

		columns_add(&level.sort, h->keys.items[h->depth++]);
		level.graph.style = h->depth == h->keys.count ? options->graph.style : GRAPH_NONE;
		if (!report_rows_run(rows, profile, &level, NULL, NULL, 0, err))
			return false;
		for (unsigned i = 0; i < by->count; i++)
			columns_add(&parents_first, by->items[i]);
		*by = parents_first;
	}
	return true;
}

void hierarchy_free(struct hierarchy *h)
{
	while (h->depth)
		report_rows_free(&h->levels[--h->depth]);
	free(h->levels);
	call_tree_free(&h->tree);
}

/* A table of the level's amounts, or of its own key. */
static struct report_table part_of(const struct hierarchy *h, unsigned level, bool is_key)
{
	struct report_table part = h->levels[level].table;
	const struct columns all = part.shown;

	part.shown.count = 0;
	for (unsigned i = 0; i < all.count; i++)
		if (is_key ? all.items[i] == h->keys.items[level] : all.items[i] < COLUMN_FIRST_KEY)
			columns_add(&part.shown, all.items[i]);
	table_measure(&part, NULL, 0);
	return part;
}

void put_hierarchy_head(struct buffer *out, const struct hierarchy *h)
{
	struct report_table amounts = part_of(h, 0, false);
	size_t start = out->size;

	put_text(out, "# ");
	put_repeated(out, ' ', (size_t)LEVEL_INDENT * (h->depth - 1));
	put_table_titles(out, &amounts);
	size_t amounts_width = out->size - start - 2;

	start = out->size;
	for (unsigned level = 0; level < h->depth; level++) {
		const char *title = table_title(&h->levels[level].table, h->keys.items[level]);

		put_format(out, "%s%s", level ? " / " : "  ", title + strspn(title, " "));
	}
	size_t keys_width = out->size - start - 2;

	put_text(out, "\n# ");
	put_repeated(out, '.', amounts_width);
	put_text(out, "  ");
	put_repeated(out, '.', keys_width);
	put_text(out, "\n#\n");
}

/* The first of the level's rows that is not before those of the parent. */
static size_t find_children(const struct hierarchy *h, unsigned level, const struct query_row *rows,
			    size_t count, const struct query_row *parent)
{
	size_t low = 0;

	while (parent && low < count) {
		size_t middle = low + (count - low) / 2;

		if (table_compare_keys(&h->levels[level].table, &rows[middle],
				       &h->levels[level - 1].table, parent, level) < 0)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static void put_leaf_graph(const struct hierarchy_walk *w, const struct query_row *row)
{
	struct hierarchy *h = w->hierarchy;
	const struct query *query = &h->levels[h->depth - 1].query;

	if (query->options.order == CALLS_NONE || row->total.weight < w->threshold.weight ||
	    !query->profile->events.items[w->event].has_stacks)
		return;
	if (call_tree_start(&h->tree, query, row, w->threshold) && call_tree_expand_all(&h->tree))
		put_call_graph(w->out, &h->tree, w->view);
	else
		w->out->failed = true;
}

static void put_level(const struct hierarchy_walk *w, unsigned level,
		      const struct query_row *parent)
{
	const struct hierarchy *h = w->hierarchy;
	struct report_table amounts = part_of(h, level, false), key = part_of(h, level, true);
	size_t count;
	const struct query_row *rows = report_rows_of(&h->levels[level], w->event, &count);

	for (size_t i = find_children(h, level, rows, count, parent); i < count; i++) {
		if (parent && table_compare_keys(&h->levels[level].table, &rows[i],
						 &h->levels[level - 1].table, parent, level))
			return;
		if (rows[i].total.weight < w->min_weight)
			continue;
		put_repeated(w->out, ' ', 2 + (size_t)LEVEL_INDENT * level);
		put_table_cells(w->out, &amounts, &rows[i]);
		put_repeated(w->out, ' ', 2 + (size_t)LEVEL_INDENT * (h->depth - 1));
		put_table_cells(w->out, &key, &rows[i]);
		put_u8(w->out, '\n');
		if (level + 1 < h->depth)
			put_level(w, level + 1, &rows[i]);
		else
			put_leaf_graph(w, &rows[i]);
	}
}

void put_hierarchy(struct buffer *out, struct hierarchy *h, uint32_t event,
		   const struct graph_view *view, struct call_threshold threshold,
		   double min_weight)
{
	for (struct report_rows *level = h->levels; level < h->levels + h->depth; level++) {
		size_t count;
		struct query_row *rows = report_rows_of(level, event, &count);

		level->table.total_weight = view->total_weight;
		table_sort(&level->table, rows, count);
	}
	put_level(&(struct hierarchy_walk){ out, h, event, view, threshold, min_weight }, 0, NULL);
}
