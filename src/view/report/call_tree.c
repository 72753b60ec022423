#include "view/report/call_tree.h"

enum { LOOKAHEAD = 16 };

/* One of the ways in which a node's chains go on. */
struct fork {
	uint32_t node;
	const char *text;
	struct amount amount;
	size_t chain_count;
	struct chain *next; /* where its next chain goes; NULL if it is too light */
};

static uint32_t node_at(const struct call_tree *tree, const struct chain *chain, uint32_t depth)
{
	return chain->first[(ptrdiff_t)depth * tree->direction].node;
}

static struct amount amount_of(const struct call_tree *tree, const struct chain *chain)
{
	return tree->tally->totals.items[chain->total].amount;
}

/* How far along all the node's chains still agree. They do at its start. */
static uint32_t end_of_agreement(const struct call_tree *tree, const struct branch_node *node)
{
	const struct chain *model = node->chains;
	uint32_t end = model->length;

	for (size_t i = 1; i < node->chain_count && end > node->start + 1; i++) {
		const struct chain *chain = &node->chains[i];
		uint32_t depth = node->start + 1;

		end = MIN(end, chain->length);
		while (depth < end && node_at(tree, chain, depth) == node_at(tree, model, depth))
			depth++;
		end = depth;
	}
	return end;
}

static bool find_forks(struct call_tree *tree, struct branch_node *node, uint32_t depth)
{
	tree->forks.count = 0;
	for (const struct chain *chain = node->chains; chain < node->chains + node->chain_count;
	     chain++) {
		if (chain + LOOKAHEAD < node->chains + node->chain_count) {
			__builtin_prefetch(chain[LOOKAHEAD].first +
					   (ptrdiff_t)depth * tree->direction);
			__builtin_prefetch(
				&tree->tally->totals.items[chain[LOOKAHEAD].total].amount);
		}
		if (chain->length == depth) {
			amount_add(&node->own, amount_of(tree, chain));
			continue;
		}
		uint32_t next = node_at(tree, chain, depth);

		tree->next_nodes.items[chain - node->chains] = next;
		uint32_t *number = &tree->fork_by_node.items[next];

		if (!*number) {
			if (!array_push(&tree->forks,
					(struct fork){ next, tally_node_text(tree->tally, next) }))
				return false;
			*number = tree->forks.count;
		}
		amount_add(&tree->forks.items[*number - 1].amount, amount_of(tree, chain));
		tree->forks.items[*number - 1].chain_count++;
	}
	return true;
}

static int compare_forks(const void *first, const void *second)
{
	const struct fork *a = first, *b = second;

	return COMPARE(b->amount.weight, a->amount.weight)
		       ?: strcmp(a->text, b->text) ?: COMPARE(a->node, b->node);
}

/* Makes a child of each fork that is heavy enough, and gives it a part of the node's chains. */
static bool add_children(struct call_tree *tree, uint32_t parent, uint32_t depth)
{
	struct branch_node *node = &tree->nodes.items[parent];
	double min = tree->min_share * (node->all.weight - node->own.weight);
	struct chain *room = node->chains;

	array_sort(&tree->forks, compare_forks);
	if (!array_reserve(&tree->nodes, tree->nodes.count + tree->forks.count))
		return false;
	node = &tree->nodes.items[parent];
	node->first_child = tree->nodes.count;
	array_for (fork, &tree->forks) {
		tree->fork_by_node.items[fork->node] = fork - tree->forks.items + 1;
		if (fork->amount.weight < tree->min_weight || fork->amount.weight < min)
			continue;
		tree->nodes.items[tree->nodes.count++] = (struct branch_node){
			.all = fork->amount,
			.chains = fork->next = room,
			.chain_count = fork->chain_count,
			.start = depth,
		};
		room += fork->chain_count;
		node->child_count++;
	}
	return true;
}

static void deal_chains(struct call_tree *tree, const struct branch_node *node, uint32_t depth)
{
	struct chain *moved = tree->moved.items;

	memcpy(moved, node->chains, node->chain_count * sizeof *moved);
	for (const struct chain *chain = moved; chain < moved + node->chain_count; chain++) {
		if (chain->length == depth)
			continue;
		uint32_t number = tree->fork_by_node.items[tree->next_nodes.items[chain - moved]];
		struct fork *fork = &tree->forks.items[number - 1];

		if (fork->next)
			*fork->next++ = *chain;
	}
}

static bool grow_node(struct call_tree *tree, uint32_t index)
{
	struct branch_node *node = &tree->nodes.items[index];

	if (index) {
		node->first = node->chains->first + (ptrdiff_t)node->start * tree->direction;
		node->length = end_of_agreement(tree, node) - node->start;
	}
	uint32_t depth = node->start + node->length;
	bool ok = find_forks(tree, node, depth) && add_children(tree, index, depth);

	if (ok && tree->nodes.items[index].child_count)
		deal_chains(tree, &tree->nodes.items[index], depth);
	array_for (fork, &tree->forks)
		tree->fork_by_node.items[fork->node] = 0;
	return ok;
}

bool call_tree_grow(struct call_tree *tree, const struct row *row)
{
	struct branch_node root = {
		.all = row->with_children,
		.chains = row->chains,
		.chain_count = row->chain_count,
	};

	tree->site = row->site;
	tree->nodes.count = 0;
	if (!array_push(&tree->nodes, root) || !array_reserve(&tree->moved, row->chain_count) ||
	    !array_reserve(&tree->next_nodes, row->chain_count) ||
	    !array_extend(&tree->fork_by_node, tree->tally->nodes.entries.count))
		return false;
	for (uint32_t index = 0; index < tree->nodes.count; index++)
		if (!grow_node(tree, index))
			return false;
	return true;
}

void call_tree_free(struct call_tree *tree)
{
	array_free(&tree->nodes);
	array_free(&tree->forks);
	array_free(&tree->fork_by_node);
	array_free(&tree->next_nodes);
	array_free(&tree->moved);
}
