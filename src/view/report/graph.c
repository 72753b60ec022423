#include "view/report/graph.h"

#include <inttypes.h>

/* Deeper than this, a tree's lines are too long to read, and drawing it could exhaust the stack. */
enum { MARGIN = 12, LEVEL_WIDTH = 11, MAX_LEVEL = 2048 };

struct drawing {
	struct buffer *out;
	const struct call_tree *tree;
	const struct graph_view *view;
	struct buffer indent; /* with a bar for each branch that is still open */
};

static void put_value(const struct drawing *d, struct amount amount, uint64_t whole)
{
	if (d->view->options->value == VALUE_PERCENT)
		put_format(d->out, "%.2f%%", whole ? 100.0 * amount.weight / whole : 0);
	else
		put_format(d->out, "%" PRIu64,
			   d->view->options->value == VALUE_PERIOD ? amount.weight
								   : amount.samples);
}

static void put_indent(const struct drawing *d)
{
	put_bytes(d->out, d->indent.data, d->indent.size);
}

static void put_line(const struct drawing *d, const char *text)
{
	put_text(d->out, text);
	put_u8(d->out, '\n');
}

static void put_steps_from(const struct drawing *d, const struct branch_node *node, size_t step)
{
	for (; step < node->length; step++) {
		put_indent(d);
		put_line(d, call_tree_text(d->tree, node, step));
	}
}

static void put_fork(struct drawing *d, bool is_last, struct amount amount, uint64_t whole,
		     const char *text)
{
	put_indent(d);
	put_text(d->out, is_last ? " --" : "|--");
	put_value(d, amount, whole);
	put_text(d->out, "--");
	put_line(d, text);
}

static size_t limited(const struct drawing *d, size_t count)
{
	uint64_t limit = d->view->options->print_limit;

	return limit ? MIN(limit, count) : count;
}

static void draw_children(struct drawing *d, const struct branch_node *parent, unsigned level)
{
	bool is_fractal = d->view->options->style == GRAPH_FRACTAL;
	struct amount rest = { parent->all.weight - parent->own.weight,
			       parent->all.samples - parent->own.samples };
	uint64_t whole = is_fractal ? rest.weight : d->view->total_weight;
	size_t count = level < MAX_LEVEL ? limited(d, parent->child_count) : 0;
	size_t indent = d->indent.size;

	for (size_t i = 0; i < count; i++) {
		const struct branch_node *child = &d->tree->nodes.items[parent->first_child + i];

		rest.weight -= child->all.weight;
		rest.samples -= child->all.samples;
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
static void draw_tree(struct drawing *d)
{
	const struct branch_node *root = d->tree->nodes.items, *trunk = root + 1;

	put_repeated(&d->indent, ' ', MARGIN);
	if (root->child_count != 1 || trunk->all.weight != root->all.weight) {
		draw_children(d, root, 0);
		return;
	}
	size_t first = d->view->row_names_symbol && trunk->first->site == d->tree->site;

	if (first < trunk->length) {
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

struct ending {
	uint64_t weight;
	uint32_t node;
};

static int compare_endings(const void *first, const void *second)
{
	const struct ending *a = first, *b = second;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->node, b->node);
}

static void put_whole_chain(struct drawing *d, const struct branch_node *last)
{
	bool is_folded = d->view->options->style == GRAPH_FOLDED;
	const struct branch_node whole = {
		.first = last->first - (ptrdiff_t)last->start * d->tree->direction,
		.length = last->start + last->length,
	};

	put_repeated(d->out, ' ', is_folded ? 0 : MARGIN - 1);
	put_value(d, last->own, d->view->total_weight);
	for (size_t step = 0; step < whole.length; step++) {
		put_text(d->out, !is_folded ? "\n                "
				 : step	    ? d->view->separator
					    : " ");
		put_text(d->out, call_tree_text(d->tree, &whole, step));
	}
	put_text(d->out, is_folded ? "\n" : "\n\n");
}

static void list_chains(struct drawing *d)
{
	const struct call_tree *tree = d->tree;
	ARRAY(struct ending) endings = { 0 };

	for (uint32_t i = 1; i < tree->nodes.count; i++) {
		struct amount own = tree->nodes.items[i].own;

		if (own.samples && own.weight >= tree->min_weight)
			d->out->failed |= !array_push(&endings, (struct ending){ own.weight, i });
	}
	array_sort(&endings, compare_endings);
	endings.count = limited(d, endings.count);
	array_for (ending, &endings)
		put_whole_chain(d, &tree->nodes.items[ending->node]);
	array_free(&endings);
}

void put_call_graph(struct buffer *out, const struct call_tree *tree, const struct graph_view *view)
{
	struct drawing drawing = { out, tree, view };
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
