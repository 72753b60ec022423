/* What the browser looks at: one event of one profile, narrowed by zooms, as a report's rows. */
#pragma once

#include "query/stack_tree.h"
#include "view/report/rows.h"

/* It is held by name, so that it outlasts the profile in which it was chosen. */
struct zoom {
	enum { ZOOM_LABEL, ZOOM_DSO, ZOOM_FUNCTION, ZOOM_KERNEL } kind;
	struct label label;
	const char *dso, *function;
};

struct scene_profile {
	struct profile profile;
	struct flat_stacks flat;
	bool is_loaded;
};

/* Zeroed, with the options set, means empty. */
struct scene {
	struct report_options *options;
	struct scene_profile by_kind[TIME_WALL + 1];
	enum time_kind kind;
	uint32_t event;
	ARRAY(struct zoom) zooms;
	struct intern zoom_strings;
	enum call_order order;
	struct buffer search;

	/* scene_select and scene_query derive these. */
	id_list selected; /* the profile's rows */
	struct amount amount;
	struct report_rows rows;
	ARRAY(bool) marks; /* by frame, for anyone's use */
};

static inline const struct profile *scene_profile(const struct scene *scene)
{
	return &scene->by_kind[scene->kind].profile;
}

/* Takes what the profile has, in place of the one of that kind. */
bool scene_load(struct scene *scene, enum time_kind kind, struct profile *profile,
		struct reel_error *err);
/* Turns to the first event that has a fair share of the samples. */
void scene_choose_event(struct scene *scene);
/* Call this after the profile, the event or the zooms have changed. */
bool scene_select(struct scene *scene, struct reel_error *err);
/* Call this after that, or after the sort keys have changed. It sorts the rows. */
bool scene_query(struct scene *scene, struct reel_error *err);
/* Adds a zoom, and narrows the selection to it. The strings are copied. */
bool scene_zoom(struct scene *scene, struct zoom zoom, struct reel_error *err);
void scene_free(struct scene *scene);

/* Sets scene->marks to the frames of a zoom that is not a label's. NULL when memory runs out. */
const bool *scene_mark_frames(struct scene *scene, const struct zoom *zoom);
/* The weight that percentages are of. */
uint64_t scene_whole(const struct scene *scene);
void put_zoom(struct buffer *out, const struct zoom *zoom);

static inline double scene_percent(const struct scene *scene, struct amount amount)
{
	return scene_whole(scene) ? 100.0 * amount.weight / scene_whole(scene) : 0;
}

/* What the cursor is on. */
struct selection {
	uint32_t frame; /* one that it stands for, or PROFILE_NONE */
	bool is_function;
	const struct tree_cursor *cursors; /* its rows */
	size_t cursor_count;
};

static inline struct selection selection_of_node(const struct stack_tree *tree, uint32_t id)
{
	const struct tree_node *node = &tree->nodes.items[id];

	return (struct selection){ .frame = node->frame,
				   .is_function = true,
				   .cursors = node->end ? tree->cursors.items + node->begin : NULL,
				   .cursor_count = node->end - node->begin };
}
