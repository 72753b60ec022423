#include "view/report/graph.h"

#include <inttypes.h>

/* Deeper than this, a tree's lines are too long to read, and drawing it could exhaust the stack. */
enum { MARGIN = 12, LEVEL_WIDTH = 11, MAX_LEVEL = 2048 };

struct graph_drawing {
	struct buffer *out;
	const struct call_tree *tree;
	const struct graph_view *view;
	id_list path;	      /* scratch */
	struct buffer indent; /* with a bar for each branch that is still open */
};

static void put_value(const struct graph_drawing *d, struct amount amount, uint64_t whole)
{
	if (d->view->options->value == VALUE_PERCENT)
		put_format(d->out, "%.2f%%", whole ? 100.0 * amount.weight / whole : 0);
	else
		put_format(d->out, "%" PRIu64,
			   d->view->options->value == VALUE_PERIOD ? amount.weight
								   : amount.samples);
}

static void put_indent(const struct graph_drawing *d)
{
	put_bytes(d->out, d->indent.data, d->indent.size);
}

static void put_line(const struct graph_drawing *d, const char *text)
{
	put_text(d->out, text);
	put_u8(d->out, '\n');
}

static void put_steps_from(const struct graph_drawing *d, const struct call_node *node, size_t step)
{
	for (; step < node->step_count; step++) {
		put_indent(d);
		put_line(d, call_tree_text(d->tree, node, step));
	}
}

static void put_fork(struct graph_drawing *d, bool is_last, struct amount amount, uint64_t whole,
		     const char *text)
{
	put_indent(d);
	put_text(d->out, is_last ? " --" : "|--");
	put_value(d, amount, whole);
	put_text(d->out, "--");
	put_line(d, text);
}

static size_t limited(const struct graph_drawing *d, size_t count)
{
	uint64_t limit = d->view->options->print_limit;

	return limit ? MIN(limit, count) : count;
}

static void draw_children(struct graph_drawing *d, const struct call_node *parent, unsigned level)
{
	bool is_fractal = d->view->options->style == GRAPH_FRACTAL;
	struct amount rest = amount_minus(parent->all, parent->own);
	uint64_t whole = is_fractal ? rest.weight : d->view->total_weight;
	size_t count = level < MAX_LEVEL ? limited(d, parent->child_count) : 0;
	size_t indent = d->indent.size;

	for (size_t i = 0; i < count; i++) {
		const struct call_node *child = &d->tree->nodes.items[parent->first_child + i];

		rest = amount_minus(rest, child->all);
		bool is_last = i + 1 == count && !(is_fractal && rest.weight);

		put_indent(d);
		put_line(d, "|          ");
		put_fork(d, is_last, child->all, whole, call_tree_text(d->tree, child, 0));
		put_u8(&d->indent, is_last ? ' ' : '|');
		put_repeated(&d->indent, ' ', LEVEL_WIDTH - 1);
		put_steps_from(d, child, 1);
		draw_children(d, child, level + 1);
		d->indent.size = indent;
	}
	if (is_fractal && count && rest.weight)
		put_fork(d, true, rest, whole, "[...]");
}

/* Calls that the whole row shares need no percentage, and are drawn as a trunk. */
static void draw_tree(struct graph_drawing *d)
{
	const struct call_node *root = d->tree->nodes.items, *trunk = root + 1;

	put_repeated(&d->indent, ' ', MARGIN);
	if (root->child_count != 1 || trunk->all.weight != root->all.weight) {
		draw_children(d, root, 0);
		return;
	}
	size_t first =
		d->view->row_names_symbol &&
		d->tree->query->sites.site_by_frame.items[trunk->first_frame] == d->tree->row->site;

	if (first < trunk->step_count) {
		put_indent(d);
		put_line(d, "|");
		put_indent(d);
		put_text(d->out, "---");
		put_line(d, call_tree_text(d->tree, trunk, first));
		put_text(&d->indent, "   ");
		put_steps_from(d, trunk, first + 1);
	}
	draw_children(d, trunk, 0);
}

struct chain_end {
	uint64_t weight;
	uint32_t node;
};

static int compare_endings(const void *first, const void *second)
{
	const struct chain_end *a = first, *b = second;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->node, b->node);
}

static void put_whole_chain(struct graph_drawing *d, uint32_t last)
{
	const struct call_node *nodes = d->tree->nodes.items;
	bool is_folded = d->view->options->style == GRAPH_FOLDED;
	const char *separator = is_folded ? " " : "\n                ";

	for (uint32_t node = last; node; node = nodes[node].parent)
		d->out->failed |= !array_push(&d->path, node);
	put_repeated(d->out, ' ', is_folded ? 0 : MARGIN - 1);
	put_value(d, nodes[last].own, d->view->total_weight);
	while (d->path.count) {
		const struct call_node *node = &nodes[d->path.items[--d->path.count]];

		for (size_t step = 0; step < node->step_count; step++) {
			put_text(d->out, separator);
			put_text(d->out, call_tree_text(d->tree, node, step));
			separator = is_folded ? d->view->separator : separator;
		}
	}
	put_text(d->out, is_folded ? "\n" : "\n\n");
}

static void list_chains(struct graph_drawing *d)
{
	const struct call_tree *tree = d->tree;
	ARRAY(struct chain_end) endings = { 0 };

	for (uint32_t i = 1; i < tree->nodes.count; i++) {
		struct amount own = tree->nodes.items[i].own;

		if (own.samples && own.weight >= tree->threshold.weight)
			d->out->failed |=
				!array_push(&endings, (struct chain_end){ own.weight, i });
	}
	array_sort(&endings, compare_endings);
	endings.count = limited(d, endings.count);
	array_for (ending, &endings)
		put_whole_chain(d, ending->node);
	array_free(&endings);
	array_free(&d->path);
}

void put_call_graph(struct buffer *out, const struct call_tree *tree, const struct graph_view *view)
{
	struct graph_drawing drawing = { .out = out, .tree = tree, .view = view };
	size_t start = out->size;

	if (view->options->style == GRAPH_FLAT || view->options->style == GRAPH_FOLDED) {
		list_chains(&drawing);
		return;
	}
	draw_tree(&drawing);
	if (out->size > start)
		put_u8(out, '\n');
	out->failed |= drawing.indent.failed;
	buffer_free(&drawing.indent);
}
