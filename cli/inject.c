#include "flags.h"
#include "message.h"
#include "rewrite/rewrite.h"

struct options {
	struct inject_options inject;
	bool verbose;
};

#define AT(field) offsetof(struct options, field)

static const struct flag flags[] = {
	{ 'i', "input", "FILE", set_text, AT(inject.input),
	  "the recording (default: perf.data, or stdin when that is a pipe)" },
	{ 'o', "output", "FILE", set_text, AT(inject.rewrite.output),
	  "where to write; it may be the input (default: -, which is pipe format on stdout)" },
	{ 'z', "compression-level", "[N]", set_level, AT(inject.rewrite.level),
	  "compress with zstd, at level 1 (default) to 22; without this the output is plain" },
	{ 'b', "build-ids", NULL, set_true, AT(inject.adds_build_ids),
	  "add the build-id of each mapped binary that lacks one, from this machine's files" },
	{ 0, "buildid-all", NULL, set_true, AT(inject.adds_build_ids), "the same as -b" },
	{ 'f', "force", NULL, accept_always, 0, "accepted: any owner's file is read" },
	{ 'v', "verbose", NULL, set_true, AT(verbose), "name the binaries that get no build-id" },
	{ 0 },
};

static void show_rewriting(uint64_t done, uint64_t total)
{
	show_progress("rewriting", done, total);
}

extern const struct command inject_command;

static int run_inject(int argc, char **argv)
{
	struct options o = { .inject.rewrite = { .output = "-", .progress = show_rewriting } };
	struct reel_error err;

	parse_only_flags(&inject_command, argc, argv, &o);
	o.inject.input = input_path(o.inject.input);
	o.inject.rewrite.notices = notices_up_to(o.verbose ? NOTICE_DETAIL : NOTICE_INFO);
	return inject(&o.inject, &err) ? EXIT_SUCCESS : report_error(&err);
}

const struct command inject_command = {
	.name = "inject",
	.summary = "rewrite a recording: compress, unpack, add build-ids, file to pipe and back",
	.usage = "[-i IN] [-o OUT] [FLAGS]",
	.description =
		"Writes any recording again, with every record and feature. A file gets file "
		"format, and takes its name only once it is whole; stdout and FIFOs get pipe "
		"format.",
	.groups = (const struct flag_group[]){ { "Flags", flags }, { 0 } },
	.absent =
		"-B --mmap2-buildids --mmap2-buildid-all -j --jit -k --vmlinux --ignore-vmlinux -s "
		"--sched-stat --aslr --convert-callchain --guest-data --guestmount --itrace "
		"--kallsyms --known-build-ids --strip --unwind-style --vm-time-correlation",
	.run = run_inject,
};
