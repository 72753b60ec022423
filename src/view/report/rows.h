/* The rows of one event's table, and the chains of calls behind each. */
#pragma once

#include "view/report/tally.h"

/* The part of a path that a row's call graph shows: `length` steps, from `first` on. */
struct chain {
	const struct step *first;
	uint32_t length;
	uint32_t total; /* in the tally */
};

struct row {
	uint32_t context, site;
	struct amount self, with_children;
	struct chain *chains; /* NULL unless the row is heavy enough for a call graph */
	size_t chain_count;
	uint32_t longest_chain;
	uint32_t last_total; /* a recursive function counts once for each path */
};

struct rows_options {
	uint32_t event;
	bool with_children;
	int direction; /* of chains, along a path: 1 towards callers, -1 towards callees */
	bool with_chains;
	uint64_t lightest_graph; /* rows that weigh less get no chains */
};

/* Zeroed means empty. */
struct rows {
	ARRAY(struct row) list;
	struct chain *chains;
};

bool rows_build(struct rows *rows, const struct tally *tally, const struct rows_options *options,
		struct reel_error *err);
void rows_free(struct rows *rows);
