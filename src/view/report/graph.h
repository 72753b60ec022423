/* A row's call graph as text, in each of perf's styles. */
#pragma once

#include "view/report/call_tree.h"

struct graph_view {
	const struct graph_options *options;
	uint64_t total_weight;
	bool row_names_symbol; /* first of its keys, so the graph need not start with it again */
	const char *separator; /* of folded frames */
};

void put_call_graph(struct buffer *out, const struct call_tree *tree,
		    const struct graph_view *view);
