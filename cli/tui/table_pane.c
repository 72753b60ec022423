#include "tui/table_pane.h"

enum fold { FOLD_DEFAULT, FOLD_OPEN, FOLD_CLOSED, FOLD_ALL_OPEN };
enum { INDENT = 3, MIN_KEY_WIDTH = 12 };

/* "Open all" stops at branches below this percentage. */
#define OPEN_ALL_LIMIT 0.5

static uint64_t hash_string(uint64_t hash, const char *text)
{
	return text ? hash_pair(hash, hash_bytes(text, strlen(text))) : hash;
}

static uint64_t path_of_row(const struct query *query, const struct query_row *row)
{
	const struct label_set *set = group_labels(&query->groups, row->group);
	const struct site *site = site_at(&query->sites, row->site);
	const char *names[] = { site->dso, site->symbol, site->symoff, site->srcline,
				site->srcfile };
	uint64_t hash = 0;

	for (const struct label *label = set->labels; label < set->labels + set->count; label++)
		hash = hash_string(hash_pair(hash, label->number), label->string);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		hash = hash_string(hash, names[i]);
	return hash;
}

static enum fold fold_of(const struct table_pane *pane, uint64_t path)
{
	const union map_value *fold = map_find(&pane->folds, path);

	return fold ? fold->number : FOLD_DEFAULT;
}

/* Without children, a row stands only for the samples that ended in it. */
static bool list_rows_of(const struct scene *scene, const struct query_row *row, id_list *ids)
{
	const struct query *query = &scene->rows.query;

	array_for (id, &scene->selected) {
		const struct profile_row *given = &query->profile->rows.items[*id];

		if (group_of(&query->groups, given) == row->group &&
		    (query->options.with_children ||
		     query->sites.self_site_by_leaf.items[given->leaf] == row->site) &&
		    !array_push(ids, *id))
			return false;
	}
	return true;
}

static bool start_tree(struct stack_tree *tree, struct scene *scene, const struct query_row *row)
{
	const struct query *query = &scene->rows.query;
	bool has_symbol = query->options.sites.keys & SITE_SYMBOL;
	bool is_anchored =
		query->options.with_children ||
		query->options.sites.keys == (query->options.sites.keys & (SITE_DSO | SITE_SYMBOL));
	id_list ids = { 0 };
	bool ok = array_extend(&scene->marks, query->profile->frames.count + 1) &&
		  list_rows_of(scene, row, &ids);

	for (size_t id = 0; ok && id < query->profile->frames.count; id++)
		scene->marks.items[id] = query->sites.site_by_frame.items[id] == row->site;
	ok = ok && stack_tree_start(tree, query, &ids,
				    (struct tree_anchor){ is_anchored ? scene->marks.items : NULL,
							  is_anchored && has_symbol },
				    scene->order);
	array_free(&ids);
	return ok;
}

static struct stack_tree *tree_of(struct table_pane *pane, struct scene *scene, uint32_t row)
{
	union map_value *slot = map_insert(&pane->trees, row);

	if (!slot || slot->pointer)
		return slot ? slot->pointer : NULL;
	struct stack_tree *tree = slot->pointer = calloc(1, sizeof *tree);

	if (!tree)
		return NULL;
	*tree = pane->spare;
	pane->spare = (struct stack_tree){ 0 };
	return start_tree(tree, scene, &scene->rows.query.rows.items[row]) ? tree : NULL;
}

static void drop_trees(struct table_pane *pane)
{
	map_for (entry, &pane->trees) {
		SCOPED_FREE struct stack_tree *tree = entry->value.pointer;

		if (tree && tree->cursors.capacity > pane->spare.cursors.capacity) {
			stack_tree_free(&pane->spare);
			pane->spare = *tree;
		} else if (tree) {
			stack_tree_free(tree);
		}
	}
	map_free(&pane->trees);
}

/* A node that has all of its parent's samples continues its parent's line: it is open, and is not
 * indented. */
static bool list_children(struct table_pane *pane, struct scene *scene, struct stack_tree *tree,
			  size_t parent_line, bool opens_all)
{
	const struct table_line parent = pane->lines.items[parent_line];

	if (!stack_tree_expand(tree, parent.node))
		return false;
	const struct tree_node node = tree->nodes.items[parent.node];

	pane->lines.items[parent_line].sign = node.child_count ? '-' : ' ';
	for (uint32_t id = node.first_child; id < node.first_child + node.child_count; id++) {
		struct amount amount = tree->nodes.items[id].all;
		bool is_only = amount.samples == node.all.samples;
		struct table_line line = {
			.path = hash_string(parent.path, stack_tree_text(tree, id)),
			.row = parent.row,
			.node = id,
			.indent = parent.indent + (is_only && parent.node ? 0 : INDENT),
			.sign = '+',
		};
		enum fold fold = fold_of(pane, line.path);
		bool is_open = fold ? fold != FOLD_CLOSED
				    : is_only || (opens_all &&
						  scene_percent(scene, amount) >= OPEN_ALL_LIMIT);

		if (scene_percent(scene, amount) < scene->options->percent_limit)
			break;
		if (!array_push(&pane->lines, line) ||
		    (is_open && !list_children(pane, scene, tree, pane->lines.count - 1,
					       opens_all || fold == FOLD_ALL_OPEN)))
			return false;
	}
	return true;
}

/* A zoom into a DSO keeps its callers' and callees' samples, but not their rows. */
static bool *find_hidden_sites(struct scene *scene)
{
	const struct sites *sites = &scene->rows.query.sites;
	SCOPED_FREE bool *hidden = calloc(sites->sites.entries.count + 1, sizeof *hidden);
	const struct zoom *last = NULL;

	array_for (zoom, &scene->zooms)
		last = zoom->kind == ZOOM_DSO || zoom->kind == ZOOM_KERNEL ? zoom : last;
	if (!hidden || !last || !sites->options.keys)
		return MOVE(hidden);
	const bool *marks = scene_mark_frames(scene, last);

	for (size_t id = 0; marks && id < sites->site_by_frame.count; id++) {
		uint32_t self = sites->self_site_by_leaf.items[id];

		hidden[sites->site_by_frame.items[id]] = !marks[id];
		if (self != INTERN_NONE)
			hidden[self] = !marks[id];
	}
	return marks ? MOVE(hidden) : NULL;
}

/* A NULL row gives the title. */
static const char *cell_text(struct buffer *text, const struct report_table *table,
			     const struct query_row *row, enum column column)
{
	struct report_table part = *table;

	part.shown = (struct columns){ { column }, 1 };
	part.fixed_widths[0] = 0;
	part.separator = NULL;
	text->size = 0;
	if (row)
		put_table_cells(text, &part, row);
	else
		put_table_titles(text, &part);
	return buffer_string(text);
}

static bool matches_search(struct scene *scene, const struct query_row *row, struct buffer *text)
{
	const struct report_table *table = &scene->rows.table;
	const char *wanted = buffer_string(&scene->search);
	const char *symbol = site_at(&scene->rows.query.sites, row->site)->symbol;

	if (symbol || !*wanted)
		return !*wanted || strcasestr(symbol, wanted);
	for (const enum column *key = table->shown.items;
	     key < table->shown.items + table->shown.count; key++)
		if (*key >= COLUMN_FIRST_KEY &&
		    strcasestr(cell_text(text, table, row, *key), wanted))
			return true;
	return false;
}

static bool list_lines(struct table_pane *pane, struct scene *scene)
{
	const struct query *query = &scene->rows.query;
	SCOPED_FREE bool *hidden = find_hidden_sites(scene);
	SCOPED_BUFFER text = { 0 };

	pane->lines.count = 0;
	for (uint32_t id = 0; hidden && id < query->rows.count; id++) {
		const struct query_row *row = &query->rows.items[id];
		bool has_stacks = query->profile->events.items[scene->event].has_stacks;
		struct table_line line = { path_of_row(query, row), id,
					   .sign = has_stacks ? '+' : ' ' };
		enum fold fold = fold_of(pane, line.path);
		struct stack_tree *tree;

		if (hidden[row->site] || !matches_search(scene, row, &text) ||
		    scene_percent(scene, row->total) < scene->options->percent_limit)
			continue;
		if (!array_push(&pane->lines, line))
			return false;
		if (has_stacks && (fold == FOLD_OPEN || fold == FOLD_ALL_OPEN) &&
		    !((tree = tree_of(pane, scene, id)) &&
		      list_children(pane, scene, tree, pane->lines.count - 1,
				    fold == FOLD_ALL_OPEN)))
			return false;
	}
	return hidden;
}

/* A cursor on the first line stays there, so that a live table keeps showing its top. */
bool table_pane_layout(struct table_pane *pane, struct scene *scene)
{
	size_t before = pane->at.cursor;
	uint64_t path = before < pane->lines.count ? pane->lines.items[before].path : 0;
	bool ok = list_lines(pane, scene);

	if (before >= pane->lines.count || pane->lines.items[before].path != path)
		pane->at.cursor = 0;
	for (size_t i = 0; before && !pane->at.cursor && i < pane->lines.count; i++)
		if (pane->lines.items[i].path == path)
			pane->at.cursor = i;
	return ok;
}

bool table_pane_update(struct table_pane *pane, struct scene *scene)
{
	drop_trees(pane);
	return table_pane_layout(pane, scene);
}

void table_pane_close_all(struct table_pane *pane)
{
	while (pane->at.cursor < pane->lines.count && pane->lines.items[pane->at.cursor].node)
		pane->at.cursor--;
	map_free(&pane->folds);
}

bool table_pane_key(struct table_pane *pane, struct scene *scene, int key, int height)
{
	if (scroller_move(&pane->at, key, pane->lines.count, height - 1) || !pane->lines.count)
		return true;
	const struct table_line *line = &pane->lines.items[pane->at.cursor];
	union map_value *fold;

	if (key == 'C') {
		table_pane_close_all(pane);
		return table_pane_update(pane, scene);
	}
	if (key != INPUT_ENTER && key != '+' && key != 'e' && key != 'E')
		return true;
	if (!(fold = map_insert(&pane->folds, line->path)))
		return false;
	if (key == 'e' || key == 'E')
		fold->number =
			key == 'e' && fold->number == FOLD_ALL_OPEN ? FOLD_CLOSED : FOLD_ALL_OPEN;
	else
		fold->number = line->sign == '-' ? FOLD_CLOSED : FOLD_OPEN;
	return table_pane_layout(pane, scene);
}

static uint32_t frame_of_site(const struct sites *sites, uint32_t site)
{
	for (uint32_t id = 0; sites->options.keys && id < sites->site_by_frame.count; id++)
		if (sites->self_site_by_leaf.items[id] == site)
			return id + profile_frame(sites->profile, id)->inline_depth;
	for (uint32_t id = 0; sites->options.keys && id < sites->site_by_frame.count; id++)
		if (sites->site_by_frame.items[id] == site)
			return id;
	return PROFILE_NONE;
}

bool table_pane_selection(struct table_pane *pane, struct scene *scene, bool with_rows,
			  struct selection *selection)
{
	const struct query *query = &scene->rows.query;

	*selection = (struct selection){ .frame = PROFILE_NONE };
	if (!pane->lines.count)
		return true;
	const struct table_line *line = &pane->lines.items[pane->at.cursor];

	if (line->node || with_rows) {
		const struct stack_tree *tree = tree_of(pane, scene, line->row);

		if (!tree)
			return false;
		*selection = selection_of_node(tree, line->node);
	}
	if (!line->node) {
		selection->frame = frame_of_site(&query->sites, query->rows.items[line->row].site);
		selection->is_function = query->options.sites.keys & ~(SITE_DSO | SITE_SRCFILE);
	}
	return true;
}

/* Each cell is drawn by itself, so that wide characters cannot push the next one aside. Only the
 * last column scrolls. A NULL row gives the titles. */
static void draw_row(const struct table_pane *pane, const struct scene *scene,
		     const struct query_row *row, int y, enum style style)
{
	const struct report_table *table = &scene->rows.table;
	SCOPED_BUFFER text = { 0 };
	int x = 1;

	for (unsigned i = 0; i < table->shown.count; i++) {
		enum column column = table->shown.items[i];
		bool is_last = i + 1 == table->shown.count;
		int widest = column < COLUMN_FIRST_KEY || table->fixed_widths[i]
				     ? terminal_width()
				     : MAX(terminal_width() / 5, MIN_KEY_WIDTH);
		int width = is_last ? terminal_width() : MIN((int)table->widths[column], widest);
		bool is_share = row && style == STYLE_PLAIN && column <= COLUMN_OVERHEAD;

		draw_text(y, x, width,
			  is_share ? style_of_share(scene_percent(scene, column == COLUMN_CHILDREN
										 ? row->total
										 : row->self))
				   : style,
			  cell_text(&text, table, row, column), is_last ? pane->at.left : 0);
		x += width + 2;
	}
}

static void draw_branch(const struct table_pane *pane, const struct scene *scene,
			const struct table_line *line, int y, enum style style)
{
	const struct stack_tree *tree = map_pointer(&pane->trees, line->row);
	struct amount amount = tree->nodes.items[line->node].all;
	SCOPED_BUFFER text = { 0 };

	put_format(&text, "%*s%c ", line->indent, "", line->sign);
	if (scene->options->graph.value == VALUE_PERCENT)
		put_format(&text, "%.2f%% ", scene_percent(scene, amount));
	else
		put_format(&text, "%" PRIu64 " ",
			   scene->options->graph.value == VALUE_COUNT ? amount.samples
								      : amount.weight);
	put_text(&text, stack_tree_text(tree, line->node));
	draw_text(y, 0, terminal_width(), style, buffer_string(&text), pane->at.left);
}

void table_pane_draw(struct table_pane *pane, struct scene *scene, int top, int height)
{
	scene->rows.table.total_weight = scene_whole(scene);
	scroller_fit(&pane->at, pane->lines.count, height - 1);
	draw_row(pane, scene, NULL, top, STYLE_HEADING);
	for (int y = 1; y < height && pane->at.top + y - 1 < pane->lines.count; y++) {
		const struct table_line *line = &pane->lines.items[pane->at.top + y - 1];
		enum style style =
			pane->at.top + y - 1 == pane->at.cursor ? STYLE_CURSOR : STYLE_PLAIN;

		if (line->node) {
			draw_branch(pane, scene, line, top + y, style);
			continue;
		}
		draw_line(top + y, style, (char[]){ line->sign, 0 });
		draw_row(pane, scene, &scene->rows.query.rows.items[line->row], top + y, style);
	}
}

void table_pane_free(struct table_pane *pane)
{
	drop_trees(pane);
	stack_tree_free(&pane->spare);
	map_free(&pane->folds);
	array_free(&pane->lines);
}
