/* A tree of callers or callees over flat stacks, which grows one node at a time. A node owns a
 * range of the rows, and expanding it sorts that range by each row's next step. */
#pragma once

#include "query/flat_stacks.h"
#include "query/query.h"

struct tree_node {
	struct amount all;
	uint32_t frame; /* one of those that its step stands for; PROFILE_NONE in the root */
	uint32_t parent;
	uint32_t depth;			   /* the steps that its cursors have taken */
	uint32_t begin, end;		   /* in the tree's cursors */
	uint32_t first_child, child_count; /* side by side, heaviest first */
	bool is_expanded;
};

enum { CURSOR_FRAMES = 4 };

/* It repeats what it needs of its row, and a few frames ahead, so that most steps touch nothing
 * else. */
struct tree_cursor {
	const uint32_t *next; /* after those ahead */
	struct amount amount;
	uint32_t left; /* frames, including those ahead */
	uint32_t row;
	uint32_t ahead[CURSOR_FRAMES];
};

/* Zeroed means empty. */
struct stack_tree {
	const struct query *query;
	enum call_order order;
	ARRAY(struct tree_node) nodes; /* the first is the root */
	ARRAY(struct tree_cursor) cursors;
	id_list children;      /* scratch: where each of a node's cursors goes */
	id_list child_by_step; /* a node's id, which is stale if it is before the parent's children
				*/
};

/* Where each stack enters the tree. */
struct tree_anchor {
	/* By frame. Towards callees it is the outermost marked frame, and towards callers the
	 * innermost. A row that has none is left out. NULL means the end of the stack. */
	const bool *marks;
	bool is_root; /* else the anchor is the root's child */
};

/* A hint that it will be started with this many rows. It faults their pages in now. */
void stack_tree_expect(struct stack_tree *tree, size_t rows);
/* The query has flat stacks and steps. Both are false when memory runs out. */
bool stack_tree_start(struct stack_tree *tree, const struct query *query, const id_list *rows,
		      struct tree_anchor anchor, enum call_order order);
bool stack_tree_expand(struct stack_tree *tree, uint32_t node);
void stack_tree_free(struct stack_tree *tree);

static inline const char *stack_tree_text(const struct stack_tree *tree, uint32_t node)
{
	const struct sites *sites = &tree->query->sites;

	return step_text(sites, sites->step_by_frame.items[tree->nodes.items[node].frame]);
}
