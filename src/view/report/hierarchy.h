/* For --hierarchy: the rows of each sort key, nested in those of the key before it. */
#pragma once

#include "view/report/graph.h"
#include "view/report/rows.h"

/* Zeroed means empty. */
struct hierarchy {
	struct report_rows *levels; /* level n has the first n + 1 keys */
	unsigned depth;
	struct columns keys;
	struct call_tree tree;
};

bool hierarchy_run(struct hierarchy *hierarchy, const struct profile *profile,
		   const struct report_options *options, struct reel_error *err);
void hierarchy_free(struct hierarchy *hierarchy);

void put_hierarchy_head(struct buffer *out, const struct hierarchy *hierarchy);
/* The view has the event's total. Rows with less than `min_weight` are left out. */
void put_hierarchy(struct buffer *out, struct hierarchy *hierarchy, uint32_t event,
		   const struct graph_view *view, struct call_threshold threshold,
		   double min_weight);
