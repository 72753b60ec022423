#include "view.h"

#include "dump.h"
#include "input.h"
#include "message.h"
#include "pager.h"
#include "view/header.h"

#define FIELD(name) offsetof(struct view, name)

const struct flag view_flags[] = {
	{ 0, "header", NULL, set_true, FIELD(with_header), "start with the recording's header" },
	{ 0, "header-only", NULL, set_true, FIELD(header_only), "show only that" },
	{ 'I', "show-info", NULL, set_true, FIELD(full_header),
	  "add the topology and the caches to the header" },
	{ 'D', "dump-raw-trace", NULL, set_true, FIELD(dump), "show every record, as 'dump' does" },
	{ 0, "no-pager", NULL, set_true, FIELD(no_pager), "write straight to the terminal" },
	{ 0 },
};

static int view_one_file(const struct view *view, const char *path)
{
	if (view->header_only)
		return print_header(path, view->full_header);
	return view->stats ? print_stats(path) : print_dump(path);
}

int view_file(const struct view *view, struct analysis_args *args)
{
	const name_list *inputs = &args->options.inputs;
	struct reel_error err;

	if (!view->no_pager)
		pager_start();
	int status = inputs->count ? EXIT_SUCCESS : view_one_file(view, NULL);

	array_for (path, inputs)
		status = view_one_file(view, *path) ?: status;
	return view_finish(args, true, &err) ?: status;
}

bool view_begin(const struct view *view, const struct analysis_args *args, struct output_file *out,
		struct reel_error *err)
{
	SCOPED_BUFFER header = { 0 };

	if (!view->no_pager)
		pager_start();
	/* Not a copy of stdout, which would hide the end of the text from the pager. */
	*out = (struct output_file){ .fd = STDOUT_FILENO, .is_stream = true, .path = "-" };
	if (view->with_header && !analysis_reader(args->analysis) && !args->is_quiet)
		warn("--header: only a recording has a header");
	if (!view->with_header || !analysis_reader(args->analysis))
		return true;
	put_header(&header, analysis_reader(args->analysis), view->full_header);
	return print_buffer(&header, err);
}

int view_finish(struct analysis_args *args, bool ok, struct reel_error *err)
{
	pager_finish();
	return analysis_args_finish(args, ok, err);
}
