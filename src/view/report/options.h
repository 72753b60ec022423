/* What `report` shows, as perf's flags describe it. */
#pragma once

#include "query/sites.h"

enum { MAX_LABEL_COLUMNS = 16 };

enum column {
	COLUMN_CHILDREN,
	COLUMN_OVERHEAD,
	COLUMN_SAMPLES,
	COLUMN_PERIOD,
	COLUMN_WAITS,
	COLUMN_MEDIAN,
	COLUMN_P99,
	COLUMN_LONGEST,
	/* These are keys: samples that differ in one are counted apart. */
	COLUMN_COMM,
	COLUMN_PID, /* as in perf, this is the thread's id */
	COLUMN_TID,
	COLUMN_TGID,
	COLUMN_CPU,
	COLUMN_DSO,
	COLUMN_SYMBOL,
	COLUMN_SYMOFF,
	COLUMN_SRCLINE,
	COLUMN_SRCFILE,
	COLUMN_TRACE,
	COLUMN_TIME,
	COLUMN_TOD,
	COLUMN_FIRST_LABEL, /* of the labels that have no column of their own; see label_columns */
	COLUMN_COUNT = COLUMN_FIRST_LABEL + MAX_LABEL_COLUMNS,
	COLUMN_FIRST_KEY = COLUMN_COMM,
};

/* In order, and with no repeats. Zeroed means empty. */
struct columns {
	enum column items[COLUMN_COUNT];
	unsigned count;
};

bool columns_have(const struct columns *columns, enum column column);
void columns_add(struct columns *columns, enum column column);

static inline bool columns_have_waits(const struct columns *columns)
{
	return columns_have(columns, COLUMN_WAITS) || columns_have(columns, COLUMN_MEDIAN) ||
	       columns_have(columns, COLUMN_P99) || columns_have(columns, COLUMN_LONGEST);
}

static inline bool columns_have_time(const struct columns *columns)
{
	return columns_have(columns, COLUMN_TIME) || columns_have(columns, COLUMN_TOD);
}

/* The keys of the columns from COLUMN_FIRST_LABEL on. Zeroed means none. */
struct label_columns {
	const char *keys[MAX_LABEL_COLUMNS + 1]; /* ends with NULL */
	struct intern strings;
};

/* The keys that are not labels, for a message. */
#define OTHER_COLUMN_KEYS                                                                    \
	"tgid, dso, sym, symoff, srcline, srcfile, time, tod, overhead, overhead_children, " \
	"sample and "                                                                        \
	"period"

/* Whether the word names a column of its own, perhaps by a prefix. */
bool is_column_name(const char *word);
/* Takes "comm,dso,sym". With a leading +, the default keys come first. Any other word is taken for
 * a label, and added to `labels`. */
bool columns_parse(struct columns *columns, struct label_columns *labels, const char *text,
		   struct reel_error *err);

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
	struct label_columns labels;
	uint64_t time_quantum; /* in nanoseconds */
	bool in_nanoseconds;
	struct graph_options graph;
	bool no_children, show_samples, show_period, show_waits;
	bool is_python;	  /* self time goes to Python functions */
	bool is_relative; /* percentages are of what the filters let through */
	bool hide_unresolved, full_source_paths, no_comments;
	bool is_hierarchy, joins_events;
	double percent_limit;
	unsigned max_rows;	       /* of each event; 0: no limit */
	unsigned widths[COLUMN_COUNT]; /* in the order shown; 0: as needed */
	const char *separator;	       /* or NULL, for aligned columns */
};

/* Takes "8,0,20". */
bool report_widths_parse(struct report_options *options, const char *text, struct reel_error *err);
void report_options_free(struct report_options *options);

/* The columns to show and the order in which they sort the rows. */
void report_choose_columns(const struct report_options *options, bool with_children,
			   struct columns *shown, struct columns *order);
