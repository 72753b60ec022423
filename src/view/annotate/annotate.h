/* Annotated functions and source files as text, in the layout of `perf annotate --stdio`. */
#pragma once

#include "base/output_file.h"
#include "view/annotate/listing.h"
#include "view/report/options.h"

struct annotate_text_options {
	const char *symbol;	/* only the functions of this name; or NULL */
	enum graph_value value; /* what stands beside each line */
	bool is_global;		/* percentages are of the event, not of the function */
	double percent_limit;	/* of the event, for a function or a file to be shown */
};

/* A function that has self time in one event. */
struct hot_function {
	uint32_t event, function;
	struct amount amount;
	id_list rows;
};

typedef ARRAY(struct hot_function) hot_function_list;

/* By event, and hottest first. Fails if `symbol` is given and has no samples. */
bool hot_functions_find(hot_function_list *list, const struct profile *profile, const char *symbol,
			struct reel_error *err);
void hot_functions_free(hot_function_list *list);

/* Without a symbol, a function whose code is missing is only a warning. */
bool annotate_write(struct annotator *annotator, const struct profile *profile,
		    const struct annotate_text_options *options, struct output_file *out,
		    struct reel_error *err);
/* The profile must have source lines. */
bool annotate_write_sources(struct annotator *annotator, const struct profile *profile,
			    const struct annotate_text_options *options, struct output_file *out,
			    struct reel_error *err);

/* The heading of the first column, and a cell of it. NULL gives an empty cell. */
void put_annotation_heading(struct buffer *out, enum graph_value value);
void put_annotation_amount(struct buffer *out, enum graph_value value, const struct amount *amount,
			   uint64_t whole);
/* Ends the heading that starts at this offset, and underlines it. */
void end_annotation_heading(struct buffer *out, size_t start, const struct profile_event *event,
			    struct amount total, bool is_global);
