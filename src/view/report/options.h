/* What `report` shows, as perf's flags describe it. */
#pragma once

#include "query/sites.h"

enum column {
	COLUMN_CHILDREN,
	COLUMN_OVERHEAD,
	COLUMN_SAMPLES,
	COLUMN_PERIOD,
	/* These are keys: samples that differ in one are counted apart. */
	COLUMN_COMM,
	COLUMN_PID, /* as in perf, this is the thread's id */
	COLUMN_TID,
	COLUMN_TGID,
	COLUMN_CPU,
	COLUMN_DSO,
	COLUMN_SYMBOL,
	COLUMN_SRCLINE,
	COLUMN_SRCFILE,
	COLUMN_TRACE,
	COLUMN_COUNT,
	COLUMN_FIRST_KEY = COLUMN_COMM,
};

/* In order, and with no repeats. Zeroed means empty. */
struct columns {
	enum column items[COLUMN_COUNT];
	unsigned count;
};

bool columns_have(const struct columns *columns, enum column column);
void columns_add(struct columns *columns, enum column column);
/* Takes "comm,dso,sym". With a leading +, the default keys come first. */
bool columns_parse(struct columns *columns, const char *text, struct reel_error *err);

enum graph_style { GRAPH_TREE, GRAPH_FRACTAL, GRAPH_FLAT, GRAPH_FOLDED, GRAPH_NONE };
enum graph_order { ORDER_DEFAULT, ORDER_CALLER, ORDER_CALLEE };
enum graph_value { VALUE_PERCENT, VALUE_PERIOD, VALUE_COUNT };

struct graph_options {
	enum graph_style style;
	enum graph_order order;
	enum step_key key;
	enum graph_value value;
	bool has_threshold;
	double threshold;     /* a percentage */
	uint64_t print_limit; /* of branches at one node; 0 is none */
};

/* Takes "graph,0.5,caller,function,percent", or any of its parts in any order. */
bool graph_options_parse(struct graph_options *graph, const char *text, struct reel_error *err);

/* Zeroed means perf's defaults. */
struct report_options {
	struct columns sort, fields;
	struct graph_options graph;
	bool no_children, show_samples, show_period;
	bool is_relative; /* percentages are of what the filters let through */
	bool hide_unresolved, full_source_paths, no_comments;
	double percent_limit;
	const char *separator; /* or NULL, for aligned columns */
};

/* The columns to show and the order in which they sort the rows. */
void report_choose_columns(const struct report_options *options, bool with_children,
			   struct columns *shown, struct columns *order);
