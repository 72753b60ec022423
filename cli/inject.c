#include <signal.h>
#include <sys/stat.h>

#include "flags.h"
#include "message.h"
#include "rewrite/rewrite.h"

struct inject_args {
	struct inject_options inject;
	bool embeds_symbols, verbose;
};

#define AT(field) offsetof(struct inject_args, field)

static const struct flag flags[] = {
	{ 'i', "input", "FILE", set_text, AT(inject.input),
	  "the recording (default: perf.data, or stdin when that is a pipe)" },
	{ 'o', "output", "FILE", set_output, AT(inject.rewrite.output),
	  "the output, which may be the input (default: -, which is pipe format on stdout)" },
	{ 'z', "compression-level", "[N]", set_level, AT(inject.rewrite.level),
	  "compress with zstd, at level 1 (default) to 22; otherwise the output is uncompressed" },
	{ 'b', "build-ids", NULL, set_true, AT(inject.adds_build_ids),
	  "add the build-id of each mapped binary that lacks one, from this machine's files" },
	{ 0, "buildid-all", NULL, set_true, AT(inject.adds_build_ids), "the same as -b" },
	{ 0, "symbols", NULL, set_true, AT(embeds_symbols),
	  "make it portable: unwind the stacks, and embed the symbols that samples use" },
	{ 'j', "jit", NULL, set_true, AT(embeds_symbols), "the same as --symbols" },
	{ 0, "symfs", "DIR", set_text, AT(inject.symbols.symfs),
	  "for --symbols: look up binaries relative to DIR" },
	{ 'k', "vmlinux", "FILE", set_text, AT(inject.symbols.vmlinux),
	  "for --symbols: the kernel image" },
	{ 0, "kallsyms", "FILE", set_text, AT(inject.symbols.kallsyms),
	  "for --symbols: a copy of the recorded kernel's /proc/kallsyms" },
	{ 0, "debuginfod", NULL, set_true, AT(inject.symbols.debuginfod),
	  "for --symbols: ask the servers in DEBUGINFOD_URLS for missing binaries" },
	{ 'f', "force", NULL, accept_always, 0,
	  "accepted for compatibility; file ownership is not checked" },
	{ 'v', "verbose", NULL, set_true, AT(verbose),
	  "list the binaries for which no build-id was found" },
	{ 0 },
};

static bool check_symbol_flags(const struct inject_args *o, struct reel_error *err)
{
	const struct symbol_options *symbols = &o->inject.symbols;

	return o->embeds_symbols ||
	       !(symbols->symfs || symbols->vmlinux || symbols->kallsyms || symbols->debuginfod) ||
	       fail(err, REEL_INVALID,
		    "--symfs, --vmlinux, --kallsyms and --debuginfod require --symbols");
}

static void on_sigint(int number, siginfo_t *cause, UNUSED void *context)
{
	if (cause->si_code != SI_KERNEL)
		raise(number);
}

/* Ctrl-C also reaches a recorder that pipes to us, which then ends its stream. Exiting first would
 * lose the recording, so ignore the first SIGINT from the terminal. */
static void ignore_first_interrupt(const char *input)
{
	struct sigaction once = { .sa_sigaction = on_sigint,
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
	struct inject_args o = { .inject.rewrite = { .output = "-",
						     .progress = progress_of("rewriting") } };
	struct reel_error err;

	parse_only_flags(&inject_command, argc, argv, &o);
	o.inject.input = input_path(o.inject.input);
	ignore_first_interrupt(o.inject.input);
	o.inject.rewrite.notices = notices_up_to(o.verbose ? NOTICE_DETAIL : NOTICE_INFO);
	bool ok = check_symbol_flags(&o, &err) &&
		  (o.embeds_symbols ? inject_symbols : inject)(&o.inject, &err);
	return ok ? EXIT_SUCCESS : report_error(&err);
}

const struct command inject_command = {
	.name = "inject",
	.summary = "rewrite a recording: (de)compress, add build-ids or symbols, convert file/pipe",
	.usage = "[-i IN] [-o OUT] [FLAGS]",
	.description =
		"Copies any recording, with every record and feature. A file is written in file "
		"format, and appears only when complete; stdout and FIFOs get pipe format.",
	.groups = (const struct flag_group[]){ { "Flags", flags }, { 0 } },
	.absent = "-B --mmap2-buildids --mmap2-buildid-all --ignore-vmlinux -s "
		  "--sched-stat --aslr --convert-callchain --guest-data --guestmount --itrace "
		  "--known-build-ids --strip --unwind-style --vm-time-correlation",
	.run = run_inject,
};
