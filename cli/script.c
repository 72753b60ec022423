#include "view/script/script.h"
#include "view.h"

struct script_args {
	struct analysis_args args;
	struct script_options script;
	struct view view;
};

static bool add_fields(void *field, const char *value, struct reel_error *err)
{
	return field_choice_parse(field, value, err);
}

#define FIELD(name) offsetof(struct script_args, name)

static const struct flag flags[] = {
	{ 'F', "fields", "FIELDS", add_fields, FIELD(script.fields),
	  "the fields to show, or +FIELD and -FIELD to change the default" },
	{ 'G', "hide-call-graph", NULL, set_true, FIELD(script.hide_stacks),
	  "one line for each sample, with no stack" },
	{ 0, "ns", NULL, set_true, FIELD(script.in_nanoseconds), "times to the nanosecond" },
	{ 0, "reltime", NULL, set_true, FIELD(script.since_first), "times since the first line" },
	{ 0, "deltatime", NULL, set_true, FIELD(script.since_previous),
	  "times since the line before" },
	{ 0, "show-task-events", NULL, set_true, FIELD(script.show_tasks),
	  "also forks, comm changes and exits" },
	{ 0, "show-mmap-events", NULL, set_true, FIELD(script.show_mmaps), "also new mappings" },
	{ 0, "show-lost-events", NULL, set_true, FIELD(script.show_losses),
	  "also where events were lost" },
	{ 0, "show-switch-events", NULL, set_true, FIELD(script.show_switches),
	  "also context switches" },
	{ 0, "show-namespace-events", NULL, set_true, FIELD(script.show_namespaces),
	  "also threads' namespaces" },
	{ 0, "show-cgroup-events", NULL, set_true, FIELD(script.show_cgroups), "also new cgroups" },
	{ 0, "full-source-path", NULL, set_true, FIELD(script.full_source_paths),
	  "source files with their directories" },
	{ 0, "no-itrace", NULL, accept_always, 0, "do not decode AUX traces; always the case" },
	{ 0 },
};

extern const struct command script_command;

static int run_script(int argc, char **argv)
{
	struct script_args o = { .args.hides_progress = isatty(STDOUT_FILENO) };
	struct output_file out;
	struct reel_error err;

	analysis_parse_flags(&script_command, argc, argv, &o, &o.args);
	if (view_is_of_file(&o.view))
		return view_file(&o.view, &o.args);
	script_prepare(&o.script, &o.args.options);
	bool ok = analysis_args_open(&o.args, &err) && view_begin(&o.view, &o.args, &out, &err) &&
		  script_write(o.args.analysis, &o.script, &out, &err);

	return view_finish(&o.args, ok, &err);
}

const struct command script_command = {
	.name = "script",
	.summary = "print each sample, with its stack",
	.usage = "[FLAGS]",
	.description =
		"Prints the samples of a recording in order of time, in the layout of 'perf "
		"script'. The fields are comm, tid, pid, time, tod, cpu, misc, period, event, "
		"trace, ip, sym, symoff, dso, dsoff, srcline, addr, data_src, weight, cgroup, "
		"iregs, "
		"uregs, brstack, brstacksym and phys_addr. To choose them for one class of event, "
		"start with hw:, sw:, trace:, raw: or break:.",
	.groups = (const struct flag_group[]){ ANALYSIS_FLAG_GROUPS(FIELD(args)),
					       { "Output", flags },
					       { "The recording itself", view_flags, FIELD(view) },
					       { 0 } },
	.absent = "--dump-unsorted-raw-trace "
		  "-a --all-cpus --debug-mode -g --gen-script -L --Latency -l --list -s --script "
		  "--addr-range --addr2line --call-ret-trace --call-trace "
		  "--demangle-kernel --dlarg --dlfilter --list-dlfilters --graph-function "
		  "--guest-code --guestkallsyms --guestmodules --guestmount --guestvmlinux "
		  "--insn-trace --itrace --max-blocks --merge-callchains --no-merge-callchains "
		  "--per-event-dump --show-bpf-events --show-kernel-path "
		  "--show-on-off-events --show-round-events --show-text-poke-events --stitch-lbr "
		  "--stop-bt --switch-off --switch-on --unwind-style --xed",
	.run = run_script,
};
