#include <signal.h>

#include "analysis.h"
#include "analysis/load.h"
#include "annotate_flags.h"
#include "message.h"
#include "tui/code_pane.h"
#include "tui/dialog.h"
#include "view.h"

struct annotate_args {
	struct analysis_args args;
	struct annotate_options annotate;
	struct annotate_text_options text;
	struct view view;
	bool is_stdio, is_source_only;
};

static bool set_syntax(void *field, const char *value, struct reel_error *err)
{
	*(bool *)field = strcmp(value, "intel") == 0;
	return *(bool *)field || strcmp(value, "att") == 0 ||
	       fail(err, REEL_INVALID, "'%s' is not att or intel", value);
}

#define SHARED(name) offsetof(struct annotate_options, name)

const struct flag annotation_flags[] = {
	{ 0, "prefix", "DIR", set_text, SHARED(sources.prefix), "look for source files under DIR" },
	{ 0, "prefix-strip", "N", set_unsigned, SHARED(sources.strip),
	  "first drop N directories from their paths" },
	{ 0, "source", NULL, set_false, SHARED(no_source),
	  "show source lines between the instructions (the default)" },
	{ 'M', "disassembler-style", "STYLE", set_syntax, SHARED(disassembler.is_intel),
	  "att (the default) or intel" },
	{ 0, "objdump", "PROGRAM", set_text, SHARED(disassembler.objdump),
	  "disassemble with this objdump, not with Capstone" },
	{ 0 },
};

static bool show_samples(void *field, UNUSED const char *value, UNUSED struct reel_error *err)
{
	*(enum graph_value *)field = VALUE_COUNT;
	return true;
}

static bool show_periods(void *field, UNUSED const char *value, UNUSED struct reel_error *err)
{
	*(enum graph_value *)field = VALUE_PERIOD;
	return true;
}

static bool set_percent_type(void *field, const char *value, struct reel_error *err)
{
	*(bool *)field = strcmp(value, "global-period") == 0;
	return *(bool *)field || strcmp(value, "local-period") == 0 ||
	       fail(err, REEL_INVALID, "'%s' is not local-period or global-period", value);
}

#define FIELD(name) offsetof(struct annotate_args, name)

static const struct flag flags[] = {
	{ 's', "symbol", "NAME", set_text, FIELD(text.symbol), "only this function" },
	{ 0, "stdio", NULL, set_true, FIELD(is_stdio), "print text, also on a terminal" },
	{ 0, "tui", NULL, set_false, FIELD(is_stdio),
	  "open the browser (the default on a terminal)" },
	{ 0, "source-only", NULL, set_true, FIELD(is_source_only),
	  "print each source file's lines with their shares, and no instructions" },
	{ 'n', "show-nr-samples", NULL, show_samples, FIELD(text.value),
	  "show samples, not percentages" },
	{ 0, "show-total-period", NULL, show_periods, FIELD(text.value),
	  "show periods, not percentages" },
	{ 0, "percent-type", "TYPE", set_percent_type, FIELD(text.is_global),
	  "local-period, of the function (the default), or global-period, of the event" },
	{ 0, "percent-limit", "PERCENT", set_percent, FIELD(text.percent_limit),
	  "leave out functions below this percentage" },
	{ 'P', "full-paths", NULL, set_true, FIELD(annotate.full_paths),
	  "source files with their directories" },
	{ 0, "skip-missing", NULL, accept_always, 0, "go on past missing binaries (always on)" },
	{ 0, "no-pager", NULL, set_true, FIELD(view.no_pager), "write straight to the terminal" },
	{ 0 },
};

static void put_menu(struct buffer *out, const struct profile *profile,
		     const hot_function_list *list)
{
	array_for (hot, list) {
		const struct profile_function *function = &profile->functions.items[hot->function];
		const struct profile_event *event = &profile->events.items[hot->event];

		put_format(out, "%7.2f%%  ",
			   100.0 * hot->amount.weight / MAX(event->total.weight, 1));
		put_name(out, function->name);
		put_text(out, "  ");
		put_name(out, profile->dsos.items[function->dso].name);
		put_text(out, "  ");
		put_name(out, event->name);
		put_u8(out, '\n');
	}
}

/* The hottest function comes first, and leaving it leads to a menu of the others. */
static bool browse_functions(struct annotator *annotator, const struct profile *profile,
			     const struct annotate_text_options *options, struct reel_error *err)
{
	SCOPED(hot_functions_free) hot_function_list list = { 0 };
	SCOPED_BUFFER menu = { 0 };
	bool ok = true;

	if (!hot_functions_find(&list, profile, options->symbol, err) || !terminal_open(err))
		return false;
	put_menu(&menu, profile, &list);
	for (int choice = 0; list.count && choice >= 0;) {
		const struct hot_function *hot = &list.items[choice];
		SCOPED_BUFFER title = { 0 };

		ok = browse_code(annotator, profile, hot->function, &hot->rows, options->value,
				 err);
		if (list.count == 1)
			break;
		put_name(&title, ok ? "Annotate" : err->message);
		choice = ask_choice(buffer_string(&title), buffer_string(&menu));
	}
	int signal_number = terminal_close();

	if (signal_number)
		raise(signal_number);
	return ok || list.count > 1;
}

static bool show_annotations(struct annotate_args *o, struct reel_error *err)
{
	const struct profile_needs needs = { .leaf_only = true, .comm_only = true };
	SCOPED(annotator_free) struct annotator annotator = { .options = &o->annotate };
	SCOPED_PROFILE profile = { 0 };
	struct output_file out;

	o->args.options.accepts_profiles = o->args.options.source_lines = o->is_source_only;
	/* A listing finds its own inlined calls, so other functions' DWARF need not be read. */
	o->args.options.no_inline |= !o->is_source_only;
	o->annotate.sources.debuginfod = o->args.options.symbols.debuginfod;
	if (o->annotate.sources.strip && !o->annotate.sources.prefix)
		return fail(err, REEL_INVALID, "--prefix-strip needs --prefix");
	if (!analysis_args_open(&o->args, err) ||
	    !profile_load(&profile, o->args.analysis, &needs, err))
		return false;
	clear_status();
	annotator.cache = o->args.analysis->symbols;
	annotator.notices = o->args.options.notices;
	if (!profile.functions.count && !o->text.symbol) {
		if (!o->args.is_quiet)
			warn("no sample fell in a known function");
		return true;
	}
	if (!o->is_stdio && !o->is_source_only && terminal_is_usable())
		return browse_functions(&annotator, &profile, &o->text, err);
	return view_begin(&o->view, &o->args, &out, err) &&
	       (o->is_source_only ? annotate_write_sources : annotate_write)(&annotator, &profile,
									     &o->text, &out, err);
}

extern const struct command annotate_command;

static int run_annotate(int argc, char **argv)
{
	struct annotate_args o = { 0 };
	int operands = parse_flags(&annotate_command, argc, argv, &o);
	struct reel_error err;

	o.text.symbol = o.text.symbol ?: operands-- ? argv[0] : NULL;
	if (operands > 0) {
		fail(&err, REEL_INVALID, "annotate takes one symbol");
		advise(&err, "give -i for each input, or name their directory");
		return view_finish(&o.args, false, &err);
	}
	return view_finish(&o.args, show_annotations(&o, &err), &err);
}

const struct command annotate_command = {
	.name = "annotate",
	.summary = "show functions' instructions and source lines, with their samples",
	.usage = "[FLAGS] [SYMBOL]",
	.description =
		"Disassembles the functions in which samples fell, the hottest first, for x86 and "
		"aarch64. The code is that of the recorded build: from its path, the store, a "
		"jitdump, vmlinux or /proc/kcore. On a terminal it opens a browser, where ? lists "
		"the keys.",
	.groups = (const struct flag_group[]){ ANALYSIS_FLAG_GROUPS(FIELD(args)),
					       { "Output", flags },
					       { NULL, annotation_flags, FIELD(annotate) },
					       { 0 } },
	.absent = "-D --dump-raw-trace -l --print-line -m --modules --addr2line --asm-raw "
		  "--code-with-type --data-type --demangle-kernel --group --ignore-vmlinux "
		  "--insn-stat --itrace --skip-empty --stdio-color --stdio2 --type-stat",
	.run = run_annotate,
};
