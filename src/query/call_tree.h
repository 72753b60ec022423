/* The call tree of one row of a query. A node is expanded only on request, so the cost follows what
 * is looked at and not the size of the profile.
 *
 * As in perf, the samples whose self time is the row's give their whole stack. The others give the
 * part from the row's site on: its callees with CALLERS_FIRST, its callers with CALLEES_FIRST. */
#pragma once

#include "query/query.h"

/* A run of steps that all of its samples share. */
struct call_node {
	struct amount all;
	uint32_t parent;
	uint32_t first_frame; /* one of the frames that its first step stands for */
	uint32_t fork;	      /* of that step */

	/* These are set by expanding it. */
	struct amount own; /* of the samples that go no further */
	uint32_t first_step, step_count;
	uint32_t first_child, child_count; /* children are side by side, heaviest first */
};

/* A node gets only the children that have this weight, and this share of all its children's. */
struct call_threshold {
	uint64_t weight;
	double share;
};

/* Zeroed means empty. One tree can serve many rows in turn. Trees share nothing but the query, so
 * each thread can have its own. */
struct call_tree {
	const struct query *query;
	const struct query_row *row;
	struct call_threshold threshold;
	ARRAY(struct call_node) nodes; /* the first is the root, which has no steps */
	id_list steps;

	const uint32_t *step_by_frame; /* the query's */
	uint64_t burst_weight;
	ARRAY(struct amount) self_sums; /* prefix sums over the row's self_rows */
	ARRAY(struct call_fork) forks;
	struct map far_forks; /* by parent and step */
	ARRAY(struct call_cursor) walking, parked;
	uint32_t free_slots; /* a list through `parked` */
	id_list open;	     /* see start_upwards */
};

/* All three are false when memory runs out. */

/* Starts again with this row, and expands the root. */
bool call_tree_start(struct call_tree *tree, const struct query *query, const struct query_row *row,
		     struct call_threshold threshold);
bool call_tree_expand(struct call_tree *tree, uint32_t node);
/* Expands every node that passes the threshold. */
bool call_tree_expand_all(struct call_tree *tree);

void call_tree_free(struct call_tree *tree);

static inline const char *call_tree_text(const struct call_tree *tree, const struct call_node *node,
					 size_t step)
{
	return step_text(&tree->query->sites, tree->steps.items[node->first_step + step]);
}
