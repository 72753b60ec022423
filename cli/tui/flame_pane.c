#include "tui/flame_pane.h"

#include <math.h>

static uint64_t hash_of_node(const struct stack_tree *tree, uint32_t node)
{
	const char *text = stack_tree_text(tree, node);

	return hash_bytes(text, strlen(text));
}

/* After a zoom into a function, the graph starts there. */
static bool start_graph(struct flame_pane *pane, struct scene *scene)
{
	const struct zoom *last = NULL;
	struct tree_anchor anchor = { 0 };

	array_for (zoom, &scene->zooms)
		last = zoom->kind == ZOOM_FUNCTION ? zoom : last;
	if (last && !(anchor.marks = scene_mark_frames(scene, last)))
		return false;
	return pane->is_current =
		       stack_tree_start(&pane->tree, &scene->rows.query, &scene->selected, anchor,
					pane->is_inverted ? CALLEES_FIRST : CALLERS_FIRST);
}

/* Finds the cursor and the focus, as far as this tree has their path. */
static bool follow_path(struct flame_pane *pane, uint32_t *focus)
{
	struct stack_tree *tree = &pane->tree;
	size_t depth = 0;

	for (pane->cursor = *focus = 0; depth < pane->path.count; depth++) {
		if (!stack_tree_expand(tree, pane->cursor))
			return false;
		const struct tree_node *node = &tree->nodes.items[pane->cursor];
		uint32_t child = node->first_child, end = child + node->child_count;

		while (child < end && hash_of_node(tree, child) != pane->path.items[depth])
			child++;
		if (child == end)
			break;
		pane->cursor = child;
		*focus = depth < pane->focus_depth ? child : *focus;
	}
	pane->path.count = depth;
	pane->focus_depth = MIN(pane->focus_depth, depth);
	return true;
}

static bool move_to(struct flame_pane *pane, const struct flame_box *box)
{
	pane->path.count = 0;
	if (!array_extend(&pane->path, (size_t)box->depth))
		return false;
	for (uint32_t node = box->node, depth = box->depth; node;
	     node = pane->tree.nodes.items[node].parent)
		pane->path.items[--depth] = hash_of_node(&pane->tree, node);
	return true;
}

/* `left` and `width` are in cells, with their fractions. */
static bool lay_out(struct flame_pane *pane, uint32_t id, int depth, int end_depth, double left,
		    double width)
{
	struct stack_tree *tree = &pane->tree;
	int x = lround(left);

	if (!array_push(&pane->boxes, (struct flame_box){ id, depth, x, lround(left + width) - x }))
		return false;
	if (depth + 1 >= end_depth)
		return true;
	if (!stack_tree_expand(tree, id))
		return false;
	const struct tree_node node = tree->nodes.items[id];

	for (uint32_t child = node.first_child; child < node.first_child + node.child_count;
	     child++) {
		double own = width * tree->nodes.items[child].all.weight / MAX(node.all.weight, 1);

		if (own < 1)
			break;
		if (!lay_out(pane, child, depth + 1, end_depth, left, own))
			return false;
		left += own;
	}
	return true;
}

/* The focus and its callers have the whole width. One level more than is shown is laid out, so that
 * the cursor can move down to it. */
static bool lay_out_all(struct flame_pane *pane, uint32_t focus, int height)
{
	pane->boxes.count = 0;
	if (!array_extend(&pane->boxes, pane->focus_depth))
		return false;
	for (uint32_t node = focus, depth = pane->focus_depth; depth--;) {
		node = pane->tree.nodes.items[node].parent;
		pane->boxes.items[depth] = (struct flame_box){ node, depth, 0, terminal_width() };
	}
	return lay_out(pane, focus, pane->focus_depth, pane->first_depth + height + 1, 0,
		       terminal_width());
}

static const char *name_of_node(const struct flame_pane *pane, uint32_t node)
{
	return node ? stack_tree_text(&pane->tree, node) : "all";
}

static bool is_match(const struct flame_pane *pane, struct scene *scene, uint32_t node)
{
	return node && scene->search.size &&
	       strcasestr(name_of_node(pane, node), buffer_string(&scene->search));
}

static enum style style_of_node(const struct flame_pane *pane, struct scene *scene, uint32_t node)
{
	const struct profile *profile = scene_profile(scene);

	if (node == pane->cursor)
		return STYLE_CURSOR;
	if (!node || is_match(pane, scene, node))
		return node ? STYLE_MATCH : STYLE_PSEUDO_FRAME;
	switch (profile_dso_of(profile, profile_frame(profile, pane->tree.nodes.items[node].frame))
			->kind) {
	case CODE_USER:
		return hash_of_node(&pane->tree, node) & 1 ? STYLE_USER_FRAME
							   : STYLE_OTHER_USER_FRAME;
	case CODE_JIT:
	case CODE_PYTHON:
		return STYLE_RUNTIME_FRAME;
	case CODE_PSEUDO:
		return STYLE_PSEUDO_FRAME;
	default:
		return STYLE_KERNEL_FRAME;
	}
}

bool flame_pane_draw(struct flame_pane *pane, struct scene *scene, int top, int height)
{
	SCOPED_BUFFER text = { 0 };
	uint32_t focus;

	if ((!pane->is_current && !start_graph(pane, scene)) || !follow_path(pane, &focus))
		return false;
	int depth = pane->path.count, rows = MAX(height - 1, 1);

	pane->first_depth = MAX(MIN(pane->first_depth, depth), depth - rows + 1);
	if (!lay_out_all(pane, focus, rows))
		return false;
	array_for (box, &pane->boxes) {
		if (box->depth < pane->first_depth || box->depth >= pane->first_depth + rows)
			continue;
		/* The bar shows where a frame starts, also with no colour. */
		text.size = 0;
		put_format(&text, "|%s", name_of_node(pane, box->node));
		draw_text(top + 1 + box->depth - pane->first_depth, box->x, box->width,
			  style_of_node(pane, scene, box->node), buffer_string(&text), 0);
	}
	struct amount amount = pane->tree.nodes.items[pane->cursor].all;

	text.size = 0;
	put_format(&text, "%7.2f%%  %" PRIu64 " samples  %s", scene_percent(scene, amount),
		   amount.samples, name_of_node(pane, pane->cursor));
	draw_line(top, STYLE_HEADING, buffer_string(&text));
	return true;
}

static bool is_where_key_leads(const struct flame_pane *pane, struct scene *scene, int key,
			       const struct flame_box *from, const struct flame_box *box)
{
	switch (key) {
	case INPUT_UP:
		return box->depth == from->depth - 1;
	case INPUT_DOWN:
		return box == from + 1 && box->depth == from->depth + 1;
	case INPUT_LEFT:
		return box < from && box->depth == from->depth;
	case INPUT_RIGHT:
		return box > from && box->depth == from->depth;
	case 'n':
		return is_match(pane, scene, box->node);
	default:
		return key == INPUT_FIRST && !box->node;
	}
}

bool flame_pane_key(struct flame_pane *pane, struct scene *scene, int key)
{
	size_t count = pane->boxes.count, from = 0;
	size_t step = key == INPUT_UP || key == INPUT_LEFT ? count - 1 : 1;

	if (key == INPUT_ENTER || key == '+')
		pane->focus_depth = pane->path.count;
	while (from < count && pane->boxes.items[from].node != pane->cursor)
		from++;
	/* After a resize, the cursor's frame may be too thin to have a box. */
	if (from == count && key == INPUT_UP && pane->path.count)
		pane->path.count--;
	for (size_t i = 1; from < count && i < count; i++) {
		const struct flame_box *box = &pane->boxes.items[(from + i * step) % count];

		if (is_where_key_leads(pane, scene, key, &pane->boxes.items[from], box))
			return move_to(pane, box);
	}
	return true;
}

void flame_pane_free(struct flame_pane *pane)
{
	stack_tree_free(&pane->tree);
	array_free(&pane->path);
	array_free(&pane->boxes);
}
