/* The call graph of one row. It is grown from the root and only where it is heavy enough to be
 * shown, so its cost follows the size of the output and not that of the whole tree. */
#pragma once

#include "view/report/rows.h"

/* A run of calls that all of its chains share. */
struct branch_node {
	const struct step *first;
	uint32_t length;
	uint32_t first_child, child_count; /* children are side by side, heaviest first */
	struct amount all, own;		   /* `own` is of the chains that end here */
	/* While it grows: its chains, and how far along them it starts. */
	struct chain *chains;
	size_t chain_count;
	uint32_t start;
};

/* Zeroed, with the first four set, means empty. It may be grown again and again. */
struct call_tree {
	const struct tally *tally;
	int direction;
	uint64_t min_weight; /* a branch is shown if it has this, */
	double min_share;    /* and this share of what its parent's children have */

	uint32_t site;			 /* of the row */
	ARRAY(struct branch_node) nodes; /* the first is the root, and has no steps */
	ARRAY(struct fork) forks;
	ARRAY(uint32_t) fork_by_node;
	ARRAY(uint32_t) next_nodes; /* of the growing node's chains, to read each step just once */
	ARRAY(struct chain) moved;
};

/* Reorders the row's chains. False when memory runs out. */
bool call_tree_grow(struct call_tree *tree, const struct row *row);
void call_tree_free(struct call_tree *tree);

static inline const char *call_tree_text(const struct call_tree *tree,
					 const struct branch_node *node, size_t step)
{
	return tally_node_text(tree->tally, node->first[(ptrdiff_t)step * tree->direction].node);
}
