#include <fnmatch.h>
#include <stdio.h>

#include "base/buffer.h"
#include "events/names.h"
#include "events/pmu.h"
#include "flags.h"
#include "message.h"

struct list_options {
	bool names_only, details;
};

static const struct flag flags[] = {
	{ 0, "raw-dump", NULL, set_true, offsetof(struct list_options, names_only),
	  "print only the names, on one line" },
	{ 0, "details", NULL, set_true, offsetof(struct list_options, details),
	  "show what a PMU alias expands to, and what a vendor's event counts" },
	{ 0 },
};

static const struct {
	const char *word, *longer_word, *label;
} kinds[] = {
	[EVENT_HARDWARE] = { "hw", "hardware", "Hardware event" },
	[EVENT_SOFTWARE] = { "sw", "software", "Software event" },
	[EVENT_CACHE] = { "cache", "hwcache", "Hardware cache event" },
	[EVENT_PMU] = { "pmu", "pmu", "Kernel PMU event" },
	[EVENT_VENDOR] = { "vendor", "pfm", "Vendor event" },
	[EVENT_TRACEPOINT] = { "tracepoint", "tracepoints", "Tracepoint event" },
};

struct event_listing {
	struct list_options options;
	struct event_sources sources;
	const char *glob;
	struct buffer text;
	size_t count;
};

static void put_entry(struct event_listing *l, const char *name, const char *other,
		      const char *label)
{
	size_t start = l->text.size;

	if (l->options.names_only) {
		put_format(&l->text, "%s%s", l->count++ ? " " : "", name);
		return;
	}
	l->count++;
	put_format(&l->text, "  %s%s%s", name, other ? " OR " : "", other ? other : "");
	put_repeated(&l->text, ' ', 53 - MIN(l->text.size - start, 52));
	put_format(&l->text, "[%s]\n", label);
}

static bool is_wanted(const struct event_listing *l, const char *name)
{
	return name && fnmatch(l->glob, name, FNM_CASEFOLD) == 0;
}

static bool list_event(void *context, const struct named_event *event, struct reel_error *err)
{
	struct event_listing *l = context;
	bool is_generic = event->kind < EVENT_PMU;

	if ((!is_wanted(l, event->name) && !is_wanted(l, event->short_name)) ||
	    (is_generic && !can_count_event(event)))
		return true;
	put_entry(l, event->name, is_generic ? event->short_name : NULL, kinds[event->kind].label);
	if (event->terms && l->options.details && !l->options.names_only)
		put_format(&l->text, "        %s\n", event->terms);
	return buffer_check(&l->text, err);
}

/* Lists the raw event syntax of each PMU that has format terms. */
static bool list_formats(struct event_listing *l, struct reel_error *err)
{
	SCOPED_DIR_LIST pmus = { 0 };

	if (!pmu_list_all(&pmus, &l->sources, err))
		return false;
	array_for (name, &pmus.names) {
		SCOPED_DIR_LIST terms = { 0 };
		SCOPED_BUFFER form = { 0 };
		SCOPED_PMU(pmu);

		if (!pmu_open(&pmu, &l->sources, *name) ||
		    !dir_list_read(&terms, pmu.dir, "format"))
			continue;
		put_format(&form, "%s/", *name);
		array_for (term, &terms.names)
			put_format(&form, "%s%s=N", term == terms.names.items ? "" : ",", *term);
		put_text(&form, "/");
		put_entry(l, buffer_string(&form), NULL, "Raw event descriptor");
		if (pmu_is_core(&pmu) && pmu.type == PERF_TYPE_RAW)
			put_entry(l, "rNNN", NULL, "Raw event descriptor");
	}
	return true;
}

static bool list_kind(struct event_listing *l, enum event_kind kind, struct reel_error *err)
{
	return visit_named_events(kind, &l->sources, list_event, l, err) &&
	       (kind != EVENT_PMU || l->options.names_only || strcmp(l->glob, "*") != 0 ||
		list_formats(l, err));
}

/* Unreadable tracepoints, or a missing libpfm4, do not hide the other events. */
static bool list_every_kind(struct event_listing *l, struct reel_error *err)
{
	SCOPED_PMU(breakpoints);

	for (enum event_kind kind = 0; kind < EVENT_VENDOR; kind++)
		if (!list_kind(l, kind, err))
			return false;
	if (!l->options.names_only && strcmp(l->glob, "*") == 0 &&
	    pmu_open(&breakpoints, &l->sources, "breakpoint"))
		put_entry(l, "mem:<addr>[/len][:access]", NULL, "Hardware breakpoint");
	for (enum event_kind kind = EVENT_VENDOR; kind <= EVENT_TRACEPOINT; kind++)
		if (!list_kind(l, kind, err))
			warn("%s; %s", err->message, err->advice);
	return true;
}

static bool list_operand(struct event_listing *l, const char *operand, struct reel_error *err)
{
	SCOPED_BUFFER glob = { 0 };
	size_t before = l->count;

	l->glob = "*";
	for (enum event_kind kind = 0; kind < ARRAY_SIZE(kinds); kind++)
		if (strcmp(operand, kinds[kind].word) == 0 ||
		    strcmp(operand, kinds[kind].longer_word) == 0)
			return list_kind(l, kind, err);

	bool is_tracepoint = strchr(operand, ':');
	if (is_tracepoint)
		put_format(&glob, "%s%s", operand, ends_with(operand, ":") ? "*" : "");
	else
		put_format(&glob, strpbrk(operand, "*?[") ? "%s" : "*%s*", operand);
	l->glob = buffer_string(&glob);
	if (!(is_tracepoint ? list_kind(l, EVENT_TRACEPOINT, err) : list_every_kind(l, err)))
		return false;
	if (l->count == before)
		warn("no event of this machine matches '%s'", operand);
	return true;
}

extern const struct command list_command;

static int run_list(int argc, char **argv)
{
	struct event_listing l = { .sources.sysfs = getenv("SYSFS_PATH") };
	int operands = parse_flags(&list_command, argc, argv, &l.options);
	struct reel_error err;
	bool listed = operands || list_operand(&l, "*", &err);

	for (int i = 0; listed && i < operands; i++)
		listed = list_operand(&l, argv[i], &err);
	if (l.options.names_only)
		put_u8(&l.text, '\n');
	fputs(buffer_string(&l.text), stdout);
	listed = listed && buffer_check(&l.text, &err);
	buffer_free(&l.text);
	return listed ? EXIT_SUCCESS : report_error(&err);
}

const struct command list_command = {
	.name = "list",
	.summary = "show the events that this machine can record",
	.usage = "[FLAGS] [hw|sw|cache|pmu|vendor|tracepoint|GLOB]...",
	.description = "Shows the events that -e takes on this machine: all of them, those of "
		       "one kind, or those whose name contains a word or matches a glob, such as "
		       "'sched:*'. Hardware events appear only if the kernel can count them.",
	.groups = (const struct flag_group[]){ { "Flags", flags }, { 0 } },
	.absent = "-d --desc --no-desc -v --long-desc -j --json -o --output --deprecated --unit "
		  "--cputype --debug",
	.run = run_list,
};
