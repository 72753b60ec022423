/* perfreel view: converts to a page, and opens it. */
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/output_file.h"
#include "convert.h"
#include "input.h"
#include "message.h"

/* $BROWSER is a command line, and may be a browser for the terminal, so it is waited for. xdg-open
 * may last as long as the browser does, so it is not. */
static const char *choose_opener(void)
{
	const char *browser = getenv("BROWSER");

	if (browser && *browser)
		return "eval \"$BROWSER\" '\"$1\"'";
	if (getenv("DISPLAY") || getenv("WAYLAND_DISPLAY"))
		return "command -v xdg-open >/dev/null && { xdg-open \"$1\" >/dev/null & }";
	return NULL;
}

static bool open_in_browser(const char *path)
{
	char *argv[] = { "sh", "-c", (char *)choose_opener(), "sh", (char *)path, NULL };
	int status;
	pid_t pid;

	return argv[2] && posix_spawn(&pid, "/bin/sh", NULL, NULL, argv, environ) == 0 &&
	       waitpid(pid, &status, 0) == pid && status == 0;
}

static int show_page(const struct conversion *c)
{
	SCOPED_FREE char *path = realpath(c->output, NULL);
	SCOPED_BUFFER line = { 0 };
	struct reel_error err;

	put_name(&line, path ?: c->output);
	put_u8(&line, '\n');
	if (!print_buffer(&line, &err))
		return report_error(&err);
	fflush(stdout);
	if (!(path && open_in_browser(path)) && !c->args.is_quiet)
		say("perfreel: no browser was opened; open that file, or set BROWSER");
	return EXIT_SUCCESS;
}

static const struct flag flags[] = {
	{ 'o', "output", "FILE", set_output, offsetof(struct conversion, output),
	  "keep the page here (default: in a new temporary directory)" },
	{ 0 },
};

extern const struct command view_command;

static int run_view_page(int argc, char **argv)
{
	struct conversion c = { .format = "html" };
	int count = parse_flags(&view_command, argc, argv, &c);
	SCOPED_BUFFER directory = { 0 };
	SCOPED_BUFFER page = { 0 };
	struct reel_error err;

	for (int i = 0; i < count; i++)
		if (!add_text(&c.args.options.inputs, argv[i], &err))
			return analysis_args_finish(&c.args, false, &err);
	if (c.output && is_stream_path(c.output)) {
		fail(&err, REEL_INVALID,
		     "a browser needs a file; 'convert --to html' writes to a pipe");
		return analysis_args_finish(&c.args, false, &err);
	}
	/* A directory of its own keeps the page from other users. */
	put_format(&directory, "%s/perfreel-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	if (!c.output && !mkdtemp((char *)buffer_string(&directory))) {
		fail_errno(&err, "cannot make a temporary directory");
		advise(&err, "set TMPDIR, or name a file with -o");
		return analysis_args_finish(&c.args, false, &err);
	}
	put_format(&page, "%s/flames.html", buffer_string(&directory));
	bool is_temporary = !c.output;

	c.output = c.output ?: buffer_string(&page);
	int status = convert(&c);

	/* A damaged input fails, but still gives a page. */
	if (status == EXIT_SUCCESS || (is_temporary && rmdir(buffer_string(&directory)) != 0))
		return show_page(&c) ?: status;
	return status;
}

const struct command view_command = {
	.name = "view",
	.summary = "open a recording as a flame graph in a web browser",
	.usage = "[FLAGS] [FILE...]",
	.description =
		"Converts the inputs to one page, prints its path, and opens it with $BROWSER or "
		"xdg-open if there is a browser. The page needs no network.",
	.groups = (const struct flag_group[]){ { "Output", flags },
					       { NULL, page_flags },
					       ANALYSIS_FLAG_GROUPS(
						       offsetof(struct conversion, args)),
					       { 0 } },
	.run = run_view_page,
};
