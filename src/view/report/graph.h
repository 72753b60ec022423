/* A row's call graph as text, in each of perf's styles. */
#pragma once

#include "query/call_tree.h"
#include "view/report/options.h"

struct graph_view {
	const struct graph_options *options;
	uint64_t total_weight;
	bool row_names_symbol; /* as its first key, so the graph need not repeat it */
	const char *separator; /* of folded frames */
};

void put_call_graph(struct buffer *out, const struct call_tree *tree,
		    const struct graph_view *view);
