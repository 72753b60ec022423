/* A flame graph in character cells, with its root at the top. */
#pragma once

#include "tui/scene.h"
#include "tui/terminal.h"

struct flame_box {
	uint32_t node;
	int depth, x, width;
};

/* Zeroed means new. Every function that returns bool is false when memory runs out. */
struct flame_pane {
	struct stack_tree tree;
	bool is_current, is_inverted;
	/* Hashes of the names from the root to the cursor, so that they outlast a profile. The
	 * first `focus_depth` lead to the frame that has the whole width. */
	ARRAY(uint64_t) path;
	size_t focus_depth;
	int first_depth; /* on the screen */

	uint32_t cursor;
	ARRAY(struct flame_box) boxes; /* depth first */
};

bool flame_pane_draw(struct flame_pane *pane, struct scene *scene, int top, int height);
/* It acts on what was drawn last. */
bool flame_pane_key(struct flame_pane *pane, struct scene *scene, int key);
void flame_pane_free(struct flame_pane *pane);
