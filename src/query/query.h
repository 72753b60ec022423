/* A profile's rows regrouped by some keys, each with its self amount and that of its callees. A
 * query only reads its profile, so any number of them can share one. */
#pragma once

#include "query/flat_stacks.h"
#include "query/forest.h"
#include "query/groups.h"
#include "query/sites.h"

enum call_order { CALLS_NONE, CALLERS_FIRST, CALLEES_FIRST };

struct query_options {
	const char *const *label_keys; /* ends with NULL */
	struct site_options sites;
	bool with_children;    /* a row also counts the samples that pass through its site */
	enum call_order order; /* of the call trees that will be asked for */
	bool hide_unresolved;  /* leave out frames that have no symbol, and samples in them */
	const id_list *subset; /* of the profile's rows; NULL for all */
	/* May be NULL. Else no forest is made, and the trees are those of stack_tree.h. */
	const struct flat_stacks *flat;
	unsigned workers;
};

/* Where a site occurs in the forest. */
struct occurrence {
	uint32_t stack, segment;
};

struct query_row {
	uint32_t group, site;
	struct amount self;
	struct amount total;	/* with children, if they were asked for */
	uint32_t longest_chain; /* in its call tree */

	/* What its call tree grows from. Both lists are in depth-first order. */
	uint32_t root;
	id_list self_rows; /* in the forest */
	/* With CALLERS_FIRST only the outermost of a recursion, and else all. */
	ARRAY(struct occurrence) occurrences;
};

/* Zeroed means empty. */
struct query {
	const struct profile *profile;
	struct query_options options;
	struct label_groups groups;
	struct sites sites;
	/* By event, and otherwise unsorted. The caller may reorder them. */
	ARRAY(struct query_row) rows;

	const struct stack_table *stacks; /* the profile's, or else: */
	struct stack_table resolved_stacks;
	struct forest forest;
};

#define SCOPED_QUERY SCOPED(query_free) struct query

/* The profile must outlive the query. */
bool query_run(struct query *query, const struct profile *profile,
	       const struct query_options *options, struct reel_error *err);
void query_free(struct query *query);

static inline uint32_t query_event_of(const struct query *query, const struct query_row *row)
{
	return group_labels(&query->groups, row->group)->event;
}
