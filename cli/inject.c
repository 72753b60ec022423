#include <signal.h>
#include <sys/stat.h>

#include "flags.h"
#include "message.h"
#include "rewrite/rewrite.h"

struct options {
	struct inject_options inject;
	bool embeds_symbols, verbose;
};

#define AT(field) offsetof(struct options, field)

static const struct flag flags[] = {
	{ 'i', "input", "FILE", set_text, AT(inject.input),
	  "the recording (default: perf.data, or stdin when that is a pipe)" },
	{ 'o', "output", "FILE", set_output, AT(inject.rewrite.output),
	  "where to write; it may be the input (default: -, which is pipe format on stdout)" },
	{ 'z', "compression-level", "[N]", set_level, AT(inject.rewrite.level),
	  "compress with zstd, at level 1 (default) to 22; without this the output is plain" },
	{ 'b', "build-ids", NULL, set_true, AT(inject.adds_build_ids),
	  "add the build-id of each mapped binary that lacks one, from this machine's files" },
	{ 0, "buildid-all", NULL, set_true, AT(inject.adds_build_ids), "the same as -b" },
	{ 0, "symbols", NULL, set_true, AT(embeds_symbols),
	  "make it portable: unwind the stacks, and embed the names that are in use" },
	{ 'j', "jit", NULL, set_true, AT(embeds_symbols), "the same as --symbols" },
	{ 0, "symfs", "DIR", set_text, AT(inject.symbols.symfs),
	  "for --symbols: DIR stands for /" },
	{ 'k', "vmlinux", "FILE", set_text, AT(inject.symbols.vmlinux),
	  "for --symbols: the kernel's image" },
	{ 0, "kallsyms", "FILE", set_text, AT(inject.symbols.kallsyms),
	  "for --symbols: a copy of the recorded kernel's /proc/kallsyms" },
	{ 0, "debuginfod", NULL, set_true, AT(inject.symbols.debuginfod),
	  "for --symbols: ask the servers in DEBUGINFOD_URLS for missing binaries" },
	{ 'f', "force", NULL, accept_always, 0, "accepted: any owner's file is read" },
	{ 'v', "verbose", NULL, set_true, AT(verbose), "name the binaries that get no build-id" },
	{ 0 },
};

static void show_rewriting(uint64_t done, uint64_t total)
{
	show_progress("rewriting", done, total);
}

static bool check_symbol_flags(const struct options *o, struct reel_error *err)
{
	const struct binaries_options *symbols = &o->inject.symbols;

	return o->embeds_symbols ||
	       !(symbols->symfs || symbols->vmlinux || symbols->kallsyms || symbols->debuginfod) ||
	       fail(err, REEL_INVALID,
		    "--symfs, --vmlinux, --kallsyms and --debuginfod go with --symbols");
}

static void interrupt(int number, siginfo_t *cause, UNUSED void *context)
{
	if (cause->si_code != SI_KERNEL)
		raise(number);
}

/* Ctrl-C also reaches a recorder that feeds us, which then ends its stream. To die first would lose
 * the recording, so the terminal's first interrupt is left to it. */
static void outlive_recorder(const char *input)
{
	struct sigaction once = { .sa_sigaction = interrupt,
				  .sa_flags = SA_SIGINFO | SA_RESETHAND | SA_RESTART };
	struct sigaction present;
	struct stat status;

	if (strcmp(input, "-") == 0 && fstat(STDIN_FILENO, &status) == 0 &&
	    S_ISFIFO(status.st_mode) && sigaction(SIGINT, NULL, &present) == 0 &&
	    present.sa_handler == SIG_DFL)
		sigaction(SIGINT, &once, NULL);
}

extern const struct command inject_command;

static int run_inject(int argc, char **argv)
{
	struct options o = { .inject.rewrite = { .output = "-", .progress = show_rewriting } };
	struct reel_error err;

	parse_only_flags(&inject_command, argc, argv, &o);
	o.inject.input = input_path(o.inject.input);
	outlive_recorder(o.inject.input);
	o.inject.rewrite.notices = notices_up_to(o.verbose ? NOTICE_DETAIL : NOTICE_INFO);
	bool ok = check_symbol_flags(&o, &err) &&
		  (o.embeds_symbols ? inject_symbols : inject)(&o.inject, &err);
	return ok ? EXIT_SUCCESS : report_error(&err);
}

const struct command inject_command = {
	.name = "inject",
	.summary = "rewrite a recording: compress, unpack, add build-ids or names, file to pipe "
		   "and back",
	.usage = "[-i IN] [-o OUT] [FLAGS]",
	.description =
		"Writes any recording again, with every record and feature. A file gets file "
		"format, and takes its name only once it is whole; stdout and FIFOs get pipe "
		"format.",
	.groups = (const struct flag_group[]){ { "Flags", flags }, { 0 } },
	.absent = "-B --mmap2-buildids --mmap2-buildid-all --ignore-vmlinux -s "
		  "--sched-stat --aslr --convert-callchain --guest-data --guestmount --itrace "
		  "--known-build-ids --strip --unwind-style --vm-time-correlation",
	.run = run_inject,
};
