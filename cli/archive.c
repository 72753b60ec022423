#include "base/output_file.h"
#include "flags.h"
#include "message.h"
#include "rewrite/rewrite.h"

enum { ARCHIVE_LEVEL = 3 };

#define AT(field) offsetof(struct inject_options, field)

static const struct flag flags[] = {
	{ 'o', "output", "FILE", set_output, AT(rewrite.output),
	  "the copy (default: the recording's name with .portable)" },
	{ 0, "symfs", "DIR", set_text, AT(symbols.symfs), "look up binaries relative to DIR" },
	{ 0, "debuginfod", NULL, set_true, AT(symbols.debuginfod),
	  "ask the servers in DEBUGINFOD_URLS for missing binaries" },
	{ 0, "all", NULL, accept_always, 0, "include the samples (always on)" },
	{ 0 },
};

extern const struct command archive_command;

static int run_archive(int argc, char **argv)
{
	struct inject_options options = { .rewrite = { .level = ARCHIVE_LEVEL,
						       .notices = notices_up_to(NOTICE_INFO),
						       .progress = progress_of("archiving") } };
	int count = parse_flags(&archive_command, argc, argv, &options);
	SCOPED_BUFFER name = { 0 };
	struct reel_error err;

	options.input = count ? argv[0] : "perf.data";
	put_format(&name, "%s.portable",
		   is_stream_path(options.input) ? "perf.data" : options.input);
	options.rewrite.output = options.rewrite.output ?: buffer_string(&name);
	if ((count > 1 && !fail(&err, REEL_INVALID, "archive takes one recording")) ||
	    !buffer_check(&name, &err) || !inject_symbols(&options, &err))
		return report_error(&err);
	say("wrote %s, which 'perfreel report -i' reads on any machine, with nothing to unpack",
	    options.rewrite.output);
	return EXIT_SUCCESS;
}

const struct command archive_command = {
	.name = "archive",
	.summary = "make a copy of a recording that needs no binaries",
	.usage = "[FLAGS] [FILE]",
	.description = "Writes a compressed, portable copy of a recording, as 'inject --symbols' "
		       "does: its stacks are unwound, and it holds the names and lines that its "
		       "samples need. It holds no machine code, so 'annotate' still needs the "
		       "binaries, except with --source-only.",
	.groups = (const struct flag_group[]){ { "Flags", flags }, { 0 } },
	.absent = "--unpack --exclude-buildids",
	.run = run_archive,
};
