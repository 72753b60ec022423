#include "convert.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/output_file.h"
#include "export/firefox/firefox.h"
#include "export/folded.h"
#include "export/html/html.h"
#include "export/json.h"
#include "export/pprof.h"
#include "message.h"
#include "stream/read/location.h"

struct format {
	const char *name;
	const char *extensions[3];
	/* Checks the flags and adjusts the profile's options, before any input is opened. May be
	 * NULL. */
	bool (*prepare)(struct conversion *c, struct reel_error *err);
	/* One of these two reads c->analysis.profile. */
	bool (*write_file)(struct conversion *c, struct output_file *out, struct reel_error *err);
	bool (*write_dir)(struct conversion *c, struct reel_error *err);
	mode_t mode;
};

static bool prepare_json(struct conversion *c, UNUSED struct reel_error *err)
{
	json_prepare(&c->args.options);
	return true;
}

static bool write_json(struct conversion *c, struct output_file *out, struct reel_error *err)
{
	return json_export(c->args.analysis, out, err);
}

static bool prepare_pprof(struct conversion *c, struct reel_error *err)
{
	pprof_prepare(&c->args.options);
	if (!is_stdout_path(c->output) || !isatty(STDOUT_FILENO))
		return true;
	fail(err, REEL_INVALID, "a pprof profile is binary, and the output is a terminal");
	return advise(err, "name a file with -o");
}

static bool write_pprof(struct conversion *c, struct output_file *out, struct reel_error *err)
{
	return pprof_export(c->args.analysis, c->args.options.time_kind, out, err);
}

static bool write_firefox(struct conversion *c, struct output_file *out, struct reel_error *err)
{
	struct firefox_options options = { c->args.options.time_kind, ends_with(c->output, ".gz") };

	return firefox_export(c->args.analysis, &options, out, err);
}

static bool write_folded(struct conversion *c, struct output_file *out, struct reel_error *err)
{
	struct folded_options options = { c->weight == WEIGHT_SAMPLES, c->args.options.notices };

	return folded_export(c->args.analysis, &options, out, err);
}

static bool write_html(struct conversion *c, struct output_file *out, struct reel_error *err)
{
	return html_export(c->args.analysis, out, err);
}

/* An extension belongs to the first format that lists it. */
static const struct format formats[] = {
	{ "ctf", { ".ctf", ".ctf/" }, prepare_ctf, .write_dir = write_ctf },
	{ "html", { ".html", ".htm" }, NULL, write_html, .mode = 0666 },
	{ "pprof", { ".pprof", ".pprof.gz", ".pb.gz" }, prepare_pprof, write_pprof, .mode = 0666 },
	{ "firefox",
	  { ".json.gz", ".firefox.json", ".firefox" },
	  NULL,
	  write_firefox,
	  .mode = 0666 },
	{ "folded", { ".folded", ".collapsed" }, NULL, write_folded, .mode = 0666 },
	{ "json", { ".json" }, prepare_json, write_json, .mode = 0600 },
};

static bool advise_formats(struct reel_error *err)
{
	SCOPED_BUFFER names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		put_format(&names, "%s%s", i ? ", " : "", formats[i].name);
	return advise(err, "give --to and one of: %s", buffer_string(&names));
}

static bool has_extension(const struct format *format, const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(format->extensions) && format->extensions[i]; i++)
		if (ends_with(path, format->extensions[i]))
			return true;
	return false;
}

static const struct format *choose_format(const struct conversion *c, struct reel_error *err)
{
	for (const struct format *format = formats; format < formats + ARRAY_SIZE(formats);
	     format++)
		if (c->format ? strcmp(c->format, format->name) == 0
			      : has_extension(format, c->output))
			return format;
	if (c->format)
		fail(err, REEL_INVALID, "'%s' is not a format", c->format);
	else if (strcmp(c->output, "-") == 0)
		fail(err, REEL_INVALID, "no format was chosen");
	else
		fail(err, REEL_INVALID, "the name %s does not tell its format", c->output);
	advise_formats(err);
	return NULL;
}

static bool refuse_foreign_flags(const struct conversion *c, const struct format *format,
				 struct reel_error *err)
{
	const char *flag = format->write_dir == write_ctf ? NULL : given_ctf_flag(c);

	if (c->weight && format->write_file != write_folded)
		return fail(err, REEL_INVALID, "--weight is for folded, not for %s", format->name);
	return !flag || fail(err, REEL_INVALID, "%s is for CTF, not for %s", flag, format->name);
}

/* "-" stands for the descriptor. */
static bool identify(const char *path, int fd, struct stat *status)
{
	return (strcmp(path, "-") == 0 ? fstat(fd, status) : stat(path, status)) == 0 &&
	       (S_ISREG(status->st_mode) || S_ISDIR(status->st_mode));
}

static bool is_input(const struct analysis_args *args, const char *path)
{
	struct stat output, input;

	if (!identify(path, STDOUT_FILENO, &output))
		return false;
	array_for (name, &args->options.inputs)
		if (identify(*name, STDIN_FILENO, &input) && input.st_dev == output.st_dev &&
		    input.st_ino == output.st_ino)
			return true;
	return false;
}

bool refuse_input_as_output(const struct analysis_args *args, const char *output,
			    struct reel_error *err)
{
	bool is_part = false;

	array_for (input, &args->options.inputs)
		is_part |= is_part_of_directory(output, *input);
	if (!is_part && !is_input(args, output))
		return true;
	fail(err, REEL_INVALID, "the output %s is also an input", output);
	return advise(err, "choose another name for the output");
}

static bool write_output(struct conversion *c, const struct format *format, struct reel_error *err)
{
	SCOPED(output_file_close) struct output_file out = OUTPUT_FILE_NONE;

	/* A write past the limit on file size should fail like any other. */
	signal(SIGXFSZ, SIG_IGN);
	if (format->write_dir)
		return format->write_dir(c, err);
	return output_file_open(&out, c->output, format->mode, err) &&
	       format->write_file(c, &out, err) && output_file_commit(&out, err);
}

int convert(struct conversion *conversion)
{
	struct analysis_args *args = &conversion->args;
	struct reel_error err;
	const struct format *format = choose_format(conversion, &err);
	bool to_stdout = strcmp(conversion->output, "-") == 0;

	args->hides_progress = to_stdout && isatty(STDOUT_FILENO);
	bool ok = format && refuse_foreign_flags(conversion, format, &err) &&
		  (!format->prepare || format->prepare(conversion, &err)) &&
		  analysis_args_open(args, &err) &&
		  refuse_input_as_output(args, conversion->output, &err) &&
		  write_output(conversion, format, &err);

	if (ok && !args->is_quiet && !to_stdout)
		say("[ perfreel convert: wrote %s (%s, %" PRIu64 " samples) ]", conversion->output,
		    format->name, analysis_totals(args->analysis)->samples);
	return analysis_args_finish(args, ok, &err);
}

static bool set_weight(void *conversion, const char *value, struct reel_error *err)
{
	struct conversion *c = conversion;

	c->weight = strcmp(value, "samples") == 0 ? WEIGHT_SAMPLES : WEIGHT_PERIOD;
	return c->weight == WEIGHT_SAMPLES || strcmp(value, "period") == 0 ||
	       fail(err, REEL_INVALID, "'%s' is not period or samples", value);
}

static const struct flag output_flags[] = {
	{ 0, "to", "FORMAT", set_text, offsetof(struct conversion, format),
	  "html, firefox, pprof, folded, ctf or json (default: as OUT's extension says)" },
	{ 'o', "output", "OUT", set_output, offsetof(struct conversion, output),
	  "the file, or for CTF the folder (default: -, standard output)" },
	{ 0, "weight", "KIND", set_weight, 0,
	  "what a folded line adds up: period (default) or samples" },
	{ 0 },
};

extern const struct command convert_command;

static int run_convert(int argc, char **argv)
{
	struct conversion conversion = { .output = "-" };

	analysis_parse_flags(&convert_command, argc, argv, &conversion, &conversion.args);
	return convert(&conversion);
}

const struct command convert_command = {
	.name = "convert",
	.summary = "write a recording in another program's format",
	.usage = "[--to FORMAT] [-i IN]... [-o OUT] [FLAGS]",
	.description =
		"Converts recordings for a viewer or a script. The output takes its name only once "
		"it is whole. An existing file is replaced; an existing CTF trace needs --force.",
	.groups =
		(const struct flag_group[]){
			{ "Output", output_flags },
			{ "CTF", ctf_flags, offsetof(struct conversion, ctf) },
			ANALYSIS_FLAG_GROUPS(offsetof(struct conversion, args)),
			{ 0 },
		},
	.run = run_convert,
};
