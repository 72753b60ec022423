/* The table of functions, whose rows open into callers or callees. */
#pragma once

#include "tui/scene.h"
#include "tui/terminal.h"

struct table_line {
	uint64_t path;	    /* a hash of the names that lead to it, so it outlasts a profile */
	uint32_t row, node; /* the node is 0 on the row's own line */
	uint16_t indent;
	char sign;
};

/* Zeroed means closed. Every function that returns bool is false when memory runs out. */
struct table_pane {
	ARRAY(struct table_line) lines;
	struct scroller at;
	struct map folds;	 /* enum fold, by path */
	struct map trees;	 /* by row */
	struct stack_tree spare; /* the largest of those dropped, since fresh pages are slow */
};

/* Call this after scene_query, or a change of the order. The cursor stays on its line. */
bool table_pane_update(struct table_pane *pane, struct scene *scene);
/* Lists the lines again, after a change of the search or the limit. */
bool table_pane_layout(struct table_pane *pane, struct scene *scene);
void table_pane_close_all(struct table_pane *pane);
bool table_pane_key(struct table_pane *pane, struct scene *scene, int key, int height);
/* The selection's rows cost a scan of the stacks. */
bool table_pane_selection(struct table_pane *pane, struct scene *scene, bool with_rows,
			  struct selection *selection);
void table_pane_draw(struct table_pane *pane, struct scene *scene, int top, int height);
void table_pane_free(struct table_pane *pane);
