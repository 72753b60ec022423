/* What `report` and `script` share beyond analysis.h: the pager, headers and dumps. */
#pragma once

#include "analysis.h"
#include "base/output_file.h"

/* Zeroed means the defaults. */
struct view {
	bool with_header, header_only, full_header;
	bool dump, stats;
	bool no_pager;
};

/* All but --stats, which only `report` has. */
extern const struct flag view_flags[];

/* Whether a flag asked for the file and not its samples; then call view_file and nothing else. */
static inline bool view_is_of_file(const struct view *view)
{
	return view->header_only || view->dump || view->stats;
}

/* Returns the exit status. */
int view_file(const struct view *view, struct analysis_args *args);

/* Starts the pager and writes the header, if they are wanted. Sets *out, which needs no closing. */
bool view_begin(const struct view *view, const struct analysis_args *args, struct output_file *out,
		struct reel_error *err);
/* Waits for the pager, and then calls analysis_args_finish. */
int view_finish(struct analysis_args *args, bool ok, struct reel_error *err);
