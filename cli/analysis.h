/* What every view and export shares: the flags for inputs, filters and symbols, and the exit. */
#pragma once

#include "analysis/analysis.h"
#include "flags.h"

/* Zeroed means the defaults. */
struct analysis_args {
	struct analysis_options options;
	bool force, is_quiet;
	unsigned verbosity;
	bool hides_progress; /* as it must while the output goes to the terminal */
	struct analysis *analysis;
};

extern const struct flag analysis_input_flags[], analysis_reading_flags[], analysis_thread_flags[],
	analysis_filter_flags[], analysis_stack_flags[];
/* For `top`, whose letters for threads and DSOs are taken. */
extern const struct flag analysis_name_flags[];

/* Entries for a command's flag groups; its struct analysis_args lies at this offset in its options.
 * They take the letters -i, -f -q -v, -c -C, -d -S, and -k. A later group's letter overrides. */
/* clang-format off */
#define ANALYSIS_FLAG_GROUPS(offset)                  \
	{ "Input", analysis_input_flags, offset },    \
	{ NULL, analysis_reading_flags, offset },     \
	{ "Filters", analysis_thread_flags, offset }, \
	{ NULL, analysis_filter_flags, offset },      \
	{ "Stacks and names", analysis_stack_flags, offset }
/* clang-format on */

/* Like parse_only_flags, but operands after -i are more inputs, so `-i perf.data.*` works. */
void analysis_parse_flags(const struct command *command, int argc, char **argv, void *options,
			  struct analysis_args *args);

/* Sets args->analysis. With no -i the input is perf.data, or stdin when that is a pipe. */
bool analysis_args_open(struct analysis_args *args, struct reel_error *err);

/* Call this last, also after a failure. If `ok`, prints the closing summary, and else the error.
 * Frees the analysis and the flags' lists, and returns the exit status. */
int analysis_args_finish(struct analysis_args *args, bool ok, struct reel_error *err);
