/* Each sample as text, in the layout of `perf script`. */
#pragma once

#include "base/output_file.h"
#include "view/script/fields.h"

struct script_options {
	struct field_choice fields;
	bool hide_stacks;
	bool in_nanoseconds;
	bool since_first, since_previous; /* the line that times count from */
	bool full_source_paths;
	bool show_tasks, show_mmaps, show_losses, show_switches, show_namespaces, show_cgroups;
};

/* Call this before analysis_open. */
void script_prepare(const struct script_options *options, struct analysis_options *analysis);
bool script_write(struct analysis *analysis, const struct script_options *options,
		  struct output_file *out, struct reel_error *err);
