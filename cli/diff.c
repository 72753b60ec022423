#include "view/diff.h"

#include <math.h>
#include <signal.h>

#include "analysis/load.h"
#include "convert.h"
#include "message.h"
#include "pager.h"
#include "query/self_time.h"
#include "view.h"

enum { EXIT_GREW = 3 };

/* What only one side must pass. */
struct side_filters {
	name_list where;
	struct wall_span span;
};

struct diff_args {
	struct analysis_args new; /* takes the flags */
	struct analysis_args old; /* borrows the filters of the other */
	struct side_filters sides[SIDE_COUNT];
	const char *page;
	double max_growth;
	bool is_python;
	struct view view;
};

#define FIELD(name) offsetof(struct diff_args, name)

static const struct flag output_flags[] = {
	{ 0, "html", "FILE", set_output, FIELD(page), "also draw a differential flame graph" },
	{ 0, "fail-above", "PERCENT", set_percent, FIELD(max_growth),
	  "exit with 3 if an event's total grew by more than this" },
	{ 0, "python", NULL, set_true, FIELD(is_python),
	  "give self time to the innermost Python function, not to the interpreter" },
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

#define SIDE(side, name) FIELD(sides[SIDE_##side].name)

static const struct flag side_flags[] = {
	{ 0, "old-where", "KEY=GLOB", add_text, SIDE(OLD, where),
	  "as --where, for the old side alone" },
	{ 0, "old-since", "TIME", set_wall_time, SIDE(OLD, span.since), "likewise, as --since" },
	{ 0, "old-until", "TIME", set_wall_time, SIDE(OLD, span.until), "likewise, as --until" },
	{ 0, "new-where", "KEY=GLOB", add_text, SIDE(NEW, where),
	  "as --where, for the new side alone" },
	{ 0, "new-since", "TIME", set_wall_time, SIDE(NEW, span.since), "likewise, as --since" },
	{ 0, "new-until", "TIME", set_wall_time, SIDE(NEW, span.until), "likewise, as --until" },
	{ 0 },
};

static bool has_side_filters(const struct diff_args *o)
{
	for (const struct side_filters *side = o->sides; side < o->sides + SIDE_COUNT; side++)
		if (side->where.count || wall_span_is_set(side->span))
			return true;
	return false;
}

static bool add_inputs(name_list *inputs, const char *const *paths, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!array_push(inputs, paths[i]))
			return false;
	return true;
}

static bool check_rereadable(const name_list *inputs, struct reel_error *err)
{
	array_for (path, inputs)
		if (input_is_stream(*path)) {
			fail(err, REEL_INVALID, "a pipe cannot be read for both sides");
			return advise(err, "save it to a file first");
		}
	return true;
}

/* With filters for a side, one source is compared with itself. */
static bool choose_inputs(struct diff_args *o, const char *const *paths, size_t count,
			  struct reel_error *err)
{
	static const char *const defaults[] = { "perf.data.old", "perf.data" };
	name_list *old = &o->old.options.inputs, *new = &o->new.options.inputs;

	if (new->count && !has_side_filters(o)) {
		fail(err, REEL_INVALID,
		     "-i compares a source with itself, and nothing tells the sides apart");
		return advise(
			err, "add --old-where, --old-since or --old-until, and their --new- twins; "
			     "or give OLD and NEW without -i");
	}
	if (new->count || (count < 2 && has_side_filters(o))) {
		if (!add_inputs(new, paths, count) || !add_inputs(new, &defaults[1], !new->count) ||
		    !add_inputs(old, new->items, new->count))
			return fail_no_memory(err);
		return check_rereadable(new, err);
	}
	if (count > 2)
		return fail(err, REEL_INVALID, "give two recordings, the old and the new");
	if (count == 2 && strcmp(paths[0], "-") == 0 && strcmp(paths[1], "-") == 0)
		return fail(err, REEL_INVALID, "only one recording can come from standard input");
	return (array_push(old, count == 2 ? paths[0] : defaults[0]) &&
		array_push(new, count ? paths[count - 1] : defaults[1])) ||
	       fail_no_memory(err);
}

static bool open_side(const struct diff_args *o, struct analysis_args *side,
		      const struct side_filters *own, struct reel_error *err)
{
	struct filter_options *filters = &side->options.filters;

	filters->side_where = own->where;
	filters->span = wall_span_intersect(filters->span, own->span);
	return analysis_args_open(side, err) &&
	       (!o->page || refuse_input_as_output(side, o->page, err));
}

static bool open_sides(struct diff_args *o, int count, char **paths, struct reel_error *err)
{
	o->new.options.accepts_profiles = o->new.options.folded_is_any_event = true;
	o->old = o->new;
	o->old.options.side = "old";
	o->new.options.side = "new";
	o->old.options.inputs = (name_list){ 0 };
	if (!choose_inputs(o, (const char *const *)paths, count, err) ||
	    !open_side(o, &o->old, &o->sides[SIDE_OLD], err))
		return false;
	o->new.options.symbol_cache = o->old.analysis->symbols;
	return open_side(o, &o->new, &o->sides[SIDE_NEW], err);
}

static bool load_sides(const struct diff_args *o, struct profile *profiles, struct reel_error *err)
{
	bool has_waits = o->new.options.time_kind != TIME_CPU;
	const struct profile_needs flat = { .leaf_only = !has_waits && !o->is_python,
					    .comm_only = true,
					    .state = has_waits };
	struct profile_needs needs = o->page ? (struct profile_needs)HTML_NEEDS : flat;

	needs.timeline = needs.intervals = false;
	if (!profile_load(&profiles[SIDE_OLD], o->old.analysis, &needs, err) ||
	    !profile_load(&profiles[SIDE_NEW], o->new.analysis, &needs, err))
		return false;
	for (enum diff_side side = 0; side < SIDE_COUNT; side++)
		profile_place_self_time(&profiles[side], o->is_python);
	return true;
}

static bool show_diff(struct diff_args *o, const struct diff *diff, struct reel_error *err)
{
	SCOPED(output_file_close) struct output_file page = OUTPUT_FILE_NONE;
	const struct html_options options = { { o->old.analysis, o->new.analysis } };
	struct output_file text;

	clear_status();
	signal(SIGXFSZ, SIG_IGN);
	if (o->page && !(output_file_open(&page, o->page, 0666, err) &&
			 html_export_diff(diff->profiles, &diff->pairs, &options, &page, err) &&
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

	array_free(&o.sides[SIDE_OLD].where);
	array_free(&o.sides[SIDE_NEW].where);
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
		"unless they are named.\n\n"
		"With an --old- or --new- filter, a single source, or all that -i names, is "
		"compared "
		"with itself: before and after a deploy, or a canary against the rest.",
	.groups =
		(const struct flag_group[]){
			{ "Output", output_flags },
			{ "Input", analysis_input_flags, FIELD(new) },
			{ NULL, analysis_reading_flags, FIELD(new) },
			{ "Filters", thread_flags },
			{ NULL, analysis_filter_flags, FIELD(new) },
			{ NULL, side_flags },
			{ "Stacks and names", analysis_stack_flags, FIELD(new) },
			{ 0 },
		},
	.absent = "-b --baseline-only -c --compute -D --dump-raw-trace -F --formula -m --modules "
		  "-o --order -p --period -s --sort -t --field-separator --cycles-hist "
		  "--percentage --stream",
	.run = run_diff,
};
