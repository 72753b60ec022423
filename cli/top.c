#include <malloc.h>
#include <poll.h>
#include <signal.h>

#include "analysis.h"
#include "annotate_flags.h"
#include "live.h"
#include "message.h"
#include "profile/thin.h"
#include "record_report.h"
#include "report_flags.h"
#include "tui/browser.h"
#include "view/report/report.h"

#define KEPT_NS (60 * NS_PER_SECOND)
#define KEPT_BYTES (64 * MIB)
#define MALLOC_THRESHOLD (256 * KIB)
#define DEFAULT_DELAY_SECONDS 2
#define DEFAULT_ENTRIES 20
#define POLL_MS 100

struct top {
	struct record_flags record;
	struct analysis_args args;
	struct report_options report;
	struct annotate_options annotate;
	unsigned delay, iterations;
	bool is_stdio, zeroes, is_paused;

	struct live *live;
	uint64_t updates;
};

static struct live *_Atomic signalled_live;
static volatile sig_atomic_t is_stopped;

#define FIELD(name) offsetof(struct top, name)

static const struct flag flags[] = {
	{ 0, "stdio", NULL, set_true, FIELD(is_stdio), "print tables, also on a terminal" },
	{ 0, "tui", NULL, set_false, FIELD(is_stdio),
	  "open the browser (the default on a terminal)" },
	{ 'd', "delay", "SECONDS", set_unsigned, FIELD(delay),
	  "the time between updates (default: 2)" },
	{ 'z', "zero", NULL, set_true, FIELD(zeroes), "show only the last update, with no decay" },
	{ 'E', "entries", "N", set_unsigned, FIELD(report.max_rows),
	  "with --stdio, the rows of each table (default: 20)" },
	{ 0, "iterations", "N", set_unsigned, FIELD(iterations),
	  "with --stdio, stop after N tables" },
	{ 0, "fields", "KEYS", set_report_fields, FIELD(report), "the columns, in order" },
	{ 'K', "hide_kernel_symbols", NULL, set_true, FIELD(record.options.sampling.only_user),
	  "sample user mode only" },
	{ 'U', "hide_user_symbols", NULL, set_true, FIELD(record.options.sampling.only_kernel),
	  "sample kernel mode only" },
	{ 'o', "output", "FILE", set_output, FIELD(record.options.output),
	  "w and SIGUSR2 write the last minute to FILE.TIMESTAMP (default: perf.data)" },
	{ 'v', "verbose", NULL, count_up, FIELD(record.verbosity),
	  "show the events that are opened" },
	{ 0 },
};

/* Gives the profile to show next, or else leaves `next` empty and returns with *is_new false. */
static bool take_update(struct top *top, const struct profile *shown, struct profile *next,
			bool *is_new, struct reel_error *err)
{
	SCOPED_PROFILE slice = { 0 };

	*is_new = live_take(top->live, &slice) && !top->is_paused;
	if (!*is_new)
		return true;
	top->updates++;
	if (!top->zeroes && !profile_add_thinned(next, shown, top->updates))
		return fail_no_memory(err);
	if (!profile_merge(next, &slice, err))
		return false;
	profile_freeze(next);
	return true;
}

static bool poll_live(void *context, struct browser *browser, struct reel_error *err)
{
	struct top *top = context;
	SCOPED_PROFILE next = { 0 };
	bool is_new;

	browser->is_done |= live_has_ended(top->live);
	if (!take_update(top, scene_profile(&browser->scene), &next, &is_new, err))
		return false;
	browser->annotator.cache = live_symbols(top->live);
	return !is_new || browser_replace(browser, &next, err);
}

static bool take_live_key(void *context, int key)
{
	struct top *top = context;

	if (key == 'w')
		live_request_dump(top->live);
	top->is_paused ^= key == 'f' || key == 'p';
	top->zeroes ^= key == 'z';
	return key == 'w' || key == 'f' || key == 'p' || key == 'z';
}

static void put_live_status(void *context, struct buffer *out)
{
	const struct top *top = context;

	put_text(out, top->is_paused ? "  PAUSED" : top->zeroes ? "  live, no decay" : "  live");
}

static bool browse_live(struct top *top, struct browser *browser, struct reel_error *err)
{
	const struct live_source source = {
		.poll = poll_live,
		.take_key = take_live_key,
		.put_status = put_live_status,
		.keys = "w           write the last minute as a recording\n"
			"f, p        pause or resume the screen; recording goes on\n"
			"z           switch between decay and only the last update\n",
		.context = top,
	};

	if (!terminal_open(err))
		return false;
	browser->live = &source;
	bool ok = browser_run(browser, err);

	terminal_close();
	browser->live = NULL;
	return ok;
}

static bool print_live(struct top *top, struct reel_error *err)
{
	struct output_file out = { .fd = STDOUT_FILENO, .is_stream = true, .path = "-" };
	SCOPED_PROFILE shown = { 0 };

	top->report.graph.style = GRAPH_NONE;
	top->report.max_rows = top->report.max_rows ?: DEFAULT_ENTRIES;
	while (!is_stopped && (!top->iterations || top->updates < top->iterations)) {
		SCOPED_PROFILE next = { 0 };
		bool has_ended = live_has_ended(top->live), is_new;

		if (!take_update(top, &shown, &next, &is_new, err))
			return false;
		if (!is_new && has_ended)
			break;
		if (!is_new) {
			poll(NULL, 0, POLL_MS);
			continue;
		}
		profile_free(&shown);
		shown = next;
		next = (struct profile){ 0 };
		if (!report_write(&shown, &top->report, &top->args.options.filters, 0, &out, err))
			return false;
	}
	return true;
}

static void on_top_signal(int number)
{
	struct live *live = signalled_live;

	if (number != SIGUSR2)
		is_stopped = true;
	else if (live)
		live_request_dump(live);
}

static void announce_dump(UNUSED void *context, const char *path)
{
	say("wrote the last minute to %s", path);
}

/* As in perf, the command is a key only if it is asked for. */
static void prepare_options(struct top *top)
{
	struct record_options *record = &top->record.options;

	record_flags_apply(&top->record);
	record->output = record->output ?: "perf.data";
	record->rotation =
		(struct rotation_options){ .keep_ns = KEPT_NS, .keep_bytes = KEPT_BYTES };
	record->slices.interval_ns = MAX(top->delay, 1) * NS_PER_SECOND;
	record->observer.file_finished = announce_dump;
	record->notices = top->args.options.notices =
		notices_up_to(top->record.verbosity ? NOTICE_DETAIL : NOTICE_INFO);
	top->args.options.workers = 1;
	top->annotate.sources.debuginfod = top->args.options.symbols.debuginfod;
	if (!top->report.sort.count && !top->report.fields.count)
		top->report.sort = (struct columns){ { COLUMN_DSO, COLUMN_SYMBOL }, 2 };
}

static bool watch(struct top *top, struct reel_error *err)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGUSR2 };
	SCOPED(browser_free)
	struct browser browser = { .scene.options = &top->report,
				   .annotator = { .options = &top->annotate,
						  .notices = top->args.options.notices } };
	struct profile_needs needs = browser_prepare(&browser, &top->args.options);
	bool is_browser = !top->is_stdio && terminal_is_usable();
	struct record_totals totals;
	struct reel_error later;

	/* Every label is loaded anyway, and these keys are freed when the user sorts by others. */
	needs.keys = NULL;
	/* Each update frees a whole profile, and malloc would keep the largest for good. */
	mallopt(M_MMAP_THRESHOLD, MALLOC_THRESHOLD);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaction(signals[i], &(struct sigaction){ .sa_handler = on_top_signal }, NULL);
	signal(SIGPIPE, SIG_IGN);
	if (!(top->live = live_start(&top->record.options, &top->args.options, &needs, err)))
		return false;
	signalled_live = top->live;
	bool ok = is_browser ? browse_live(top, &browser, err) : print_live(top, err);

	signalled_live = NULL;
	ok = live_finish(top->live, &totals, ok ? err : &later) && ok;
	report_loss(&top->record.options, &totals);
	signal(SIGPIPE, SIG_DFL);
	return ok;
}

extern const struct command top_command;

static int run_top(int argc, char **argv)
{
	struct top top = { .record = record_flags_default(), .delay = DEFAULT_DELAY_SECONDS };
	struct reel_error err;

	top.record.options.command_line = (char *[]){ program_invocation_name, argv[0], NULL };
	parse_only_flags(&top_command, argc, argv, &top);
	prepare_options(&top);
	bool ok = watch(&top, &err);

	record_flags_free(&top.record);
	report_options_free(&top.report);
	return analysis_args_finish(&top.args, ok, &err);
}

const struct command top_command = {
	.name = "top",
	.summary = "watch where the samples fall, live",
	.usage = "[FLAGS]",
	.description =
		"Samples the whole machine, or the target that flags name, and shows the browser "
		"of "
		"'perfreel report' over the last few updates. ? lists the keys. At each update, "
		"older samples lose an eighth of their weight.\n\n"
		"The last minute is kept in memory. w, or SIGUSR2, writes it as a recording.",
	.groups = (const struct flag_group[]){ { "Target", record_target_flags, FIELD(record) },
					       { "Events", record_sampling_flags, FIELD(record) },
					       { "Names", analysis_name_flags, FIELD(args) },
					       { NULL, analysis_stack_flags, FIELD(args) },
					       { "Output", report_table_flags, FIELD(report) },
					       { NULL, flags },
					       { "Annotation", annotation_flags, FIELD(annotate) },
					       { 0 } },
	.absent = "-b --branch-any -D --dump-symtab -f --count-filter -H --hierarchy -j "
		  "--branch-filter -r --realtime --addr2line --asm-raw --branch-history "
		  "--demangle-kernel --force --group --group-sort-idx --ignore-callees "
		  "--ignore-vmlinux --namespaces --num-thread-synthesize --overwrite "
		  "--proc-map-timeout --raw-trace --show-on-off-events --stitch-lbr --switch-off "
		  "--switch-on --sym-annotate",
	.run = run_top,
};
