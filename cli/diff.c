#include "view/diff.h"

#include <math.h>
#include <signal.h>

#include "analysis/load.h"
#include "convert.h"
#include "message.h"
#include "pager.h"
#include "view.h"

enum { EXIT_GREW = 3 };

struct diff_args {
	struct analysis_args new; /* takes the flags */
	struct analysis_args old; /* borrows the filters of the other */
	const char *page;
	double max_growth;
	struct view view;
};

#define FIELD(name) offsetof(struct diff_args, name)

static const struct flag output_flags[] = {
	{ 0, "html", "FILE", set_output, FIELD(page), "also draw a differential flame graph" },
	{ 0, "fail-above", "PERCENT", set_percent, FIELD(max_growth),
	  "exit with 3 if an event's total grew by more than this" },
	{ 0, "no-pager", NULL, set_true, FIELD(view.no_pager), "write straight to the terminal" },
	{ 0 },
};

/* perf's diff gives these other letters than its other commands do. */
static const struct flag thread_flags[] = {
	{ 'C', "comms", "NAMES", add_text, FIELD(new.options.filters.comms),
	  "only threads with these names" },
	{ 0, "cpu", "CPUS", add_int_list, FIELD(new.options.filters.cpus),
	  "only these CPUs, such as 0-3,8" },
	{ 0 },
};

static bool open_side(struct diff_args *o, struct analysis_args *side, const char *path,
		      struct reel_error *err)
{
	return (array_push(&side->options.inputs, path) || fail_no_memory(err)) &&
	       analysis_args_open(side, err) &&
	       (!o->page || refuse_input_as_output(side, o->page, err));
}

static bool open_sides(struct diff_args *o, int count, char **paths, struct reel_error *err)
{
	const char *old = count == 2 ? paths[0] : "perf.data.old";
	const char *new = count ? paths[count - 1] : "perf.data";

	if (count > 2)
		return fail(err, REEL_INVALID, "give two recordings, the old and the new");
	if (strcmp(old, "-") == 0 && strcmp(new, "-") == 0)
		return fail(err, REEL_INVALID, "only one recording can come from standard input");
	o->new.options.accepts_profiles = o->new.options.folded_is_any_event = true;
	o->old = o->new;
	if (!open_side(o, &o->old, old, err))
		return false;
	o->new.options.symbol_cache = o->old.analysis->symbols;
	return open_side(o, &o->new, new, err);
}

static bool load_sides(const struct diff_args *o, struct profile *profiles, struct reel_error *err)
{
	const struct profile_needs needs = { .leaf_only = !o->page,
					     .comm_only = !o->page,
					     .state = o->page };

	return profile_load(&profiles[SIDE_OLD], o->old.analysis, &needs, err) &&
	       profile_load(&profiles[SIDE_NEW], o->new.analysis, &needs, err);
}

static bool show_diff(struct diff_args *o, const struct diff *diff, struct reel_error *err)
{
	SCOPED(output_file_close) struct output_file page = OUTPUT_FILE_NONE;
	struct output_file text;

	clear_status();
	signal(SIGXFSZ, SIG_IGN);
	if (o->page && !(output_file_open(&page, o->page, 0666, err) &&
			 html_export_diff(diff->profiles, &diff->pairs, &page, err) &&
			 output_file_commit(&page, err)))
		return false;
	return (o->page && is_stdout_path(o->page)) ||
	       (view_begin(&o->view, &o->new, &text, err) && diff_write_tables(diff, &text, err));
}

static int check_growth(const struct diff_args *o, const struct diff *diff)
{
	const char *event = NULL;
	double growth = diff_max_growth(diff, &event);

	if (growth <= o->max_growth)
		return EXIT_SUCCESS;
	if (isinf(growth))
		say("perfreel: the total of %s grew from nothing", event);
	else
		say("perfreel: the total of %s grew by %.2f%%, which is above %g%%", event, growth,
		    o->max_growth);
	return EXIT_GREW;
}

extern const struct command diff_command;

static int run_diff(int argc, char **argv)
{
	struct diff_args o = { .max_growth = INFINITY };
	int count = parse_flags(&diff_command, argc, argv, &o);
	struct profile profiles[SIDE_COUNT] = { 0 };
	struct diff diff = { 0 };
	struct reel_error err;
	bool ok = open_sides(&o, count, argv, &err) && load_sides(&o, profiles, &err) &&
		  diff_init(&diff, profiles, &o.new.options.notices, &err) &&
		  show_diff(&o, &diff, &err);

	pager_finish();
	int growth_status = ok ? check_growth(&o, &diff) : EXIT_SUCCESS;

	diff_free(&diff);
	profile_free(&profiles[SIDE_OLD]);
	profile_free(&profiles[SIDE_NEW]);
	o.old.options.filters = (struct filter_options){ 0 };
	int old_status = analysis_args_finish(&o.old, ok, &err);

	/* A failure has been reported by now, and a summary would only hide it. */
	if (!ok)
		analysis_free(MOVE(o.new.analysis));
	int new_status = analysis_args_finish(&o.new, true, &err);

	return old_status ?: new_status ?: growth_status;
}

const struct command diff_command = {
	.name = "diff",
	.summary = "compare two recordings, function by function",
	.usage = "[FLAGS] [[OLD] NEW]",
	.description =
		"Shows how the time or count of each function changed, and how its share did. "
		"Functions are matched by name, so the program may have been rebuilt. A change "
		"marked ~ is within sampling noise. OLD is perf.data.old and NEW is perf.data, "
		"unless they are named.",
	.groups =
		(const struct flag_group[]){
			{ "Output", output_flags },
			{ "Input", analysis_reading_flags, FIELD(new) },
			{ "Filters", thread_flags },
			{ NULL, analysis_filter_flags, FIELD(new) },
			{ "Stacks and names", analysis_stack_flags, FIELD(new) },
			{ 0 },
		},
	.absent = "-b --baseline-only -c --compute -D --dump-raw-trace -F --formula -m --modules "
		  "-o --order -p --period -s --sort -t --field-separator --cycles-hist "
		  "--percentage --stream",
	.run = run_diff,
};
