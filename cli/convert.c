#include "convert.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>

#include "analysis/load.h"
#include "base/file.h"
#include "base/output_file.h"
#include "export/firefox/firefox.h"
#include "export/folded.h"
#include "export/html/html.h"
#include "export/json.h"
#include "export/perfetto/perfetto.h"
#include "export/pprof.h"
#include "message.h"
#include "query/self_time.h"
#include "stream/read/location.h"

struct export_format {
	const char *name;
	const char *extensions[3];
	mode_t mode;
	/* May be NULL. Checks the flags and adjusts the options, before any input is opened. */
	bool (*prepare)(struct conversion *c, struct reel_error *err);

	/* A format has one of these three. The first gets a profile with `needs`; the others read
	 * the samples themselves. */
	bool (*write_profile)(struct conversion *c, struct profile *profile,
			      struct output_file *out, struct reel_error *err);
	bool (*write_samples)(struct conversion *c, struct output_file *out,
			      struct reel_error *err);
	bool (*write_dir)(struct conversion *c, struct reel_error *err);
	struct profile_needs needs;
	bool needs_samples; /* so a pprof or folded input will not do */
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

static bool refuse_terminal(const struct conversion *c, const char *what, struct reel_error *err)
{
	if (!is_stdout_path(c->output) || !isatty(STDOUT_FILENO))
		return true;
	fail(err, REEL_INVALID, "%s is binary, and the output is a terminal", what);
	return advise(err, "name a file with -o");
}

static bool prepare_perfetto(struct conversion *c, struct reel_error *err)
{
	return perfetto_prepare(&c->args.options, err) &&
	       refuse_terminal(c, "a Perfetto trace", err);
}

static bool write_perfetto(struct conversion *c, struct output_file *out, struct reel_error *err)
{
	return perfetto_export(c->args.analysis, out, err);
}

static bool prepare_pprof(struct conversion *c, struct reel_error *err)
{
	c->args.options.source_lines = true;
	return refuse_terminal(c, "a pprof profile", err);
}

static bool write_pprof(struct conversion *c, struct profile *profile, struct output_file *out,
			struct reel_error *err)
{
	struct pprof_options options = { .workers = analysis_workers(c->args.analysis) };

	return pprof_export(profile, &options, out, err);
}

static bool write_firefox(struct conversion *c, struct profile *profile, struct output_file *out,
			  struct reel_error *err)
{
	struct firefox_options options = { .gzip = ends_with(c->output, ".gz"),
					   .workers = analysis_workers(c->args.analysis) };

	return firefox_export(profile, &options, out, err);
}

static bool write_folded(struct conversion *c, struct profile *profile, struct output_file *out,
			 struct reel_error *err)
{
	struct folded_options options = { .counts_samples = c->weight == WEIGHT_SAMPLES,
					  .notices = c->args.options.notices };

	return folded_export(profile, &options, out, err);
}

static bool prepare_html(struct conversion *c, UNUSED struct reel_error *err)
{
	c->args.options.source_lines = c->with_source;
	c->sources.debuginfod = c->args.options.symbols.debuginfod;
	return true;
}

static bool write_html(struct conversion *c, struct profile *profile, struct output_file *out,
		       struct reel_error *err)
{
	const struct html_options options = { { c->args.analysis },
					      c->with_source ? &c->sources : NULL };

	profile_place_self_time(profile, false);
	return html_export(profile, &options, out, err);
}

/* An extension belongs to the first format that lists it. */
static const struct export_format formats[] = {
	{
		.name = "ctf",
		.extensions = { ".ctf", ".ctf/" },
		.prepare = prepare_ctf,
		.write_dir = write_ctf,
		.needs_samples = true,
	},
	{
		.name = "html",
		.extensions = { ".html", ".htm" },
		.mode = 0666,
		.prepare = prepare_html,
		.write_profile = write_html,
		.needs = HTML_NEEDS,
	},
	{
		.name = "pprof",
		.extensions = { ".pprof", ".pprof.gz", ".pb.gz" },
		.mode = 0666,
		.prepare = prepare_pprof,
		.write_profile = write_pprof,
		.needs = { .place = true },
	},
	{
		.name = "firefox",
		.extensions = { ".json.gz", ".firefox.json", ".firefox" },
		.mode = 0666,
		.write_profile = write_firefox,
		.needs = { .state = true, .timeline = true, .fields = true },
		.needs_samples = true,
	},
	{
		.name = "perfetto",
		.extensions = { ".pftrace", ".perfetto-trace" },
		.mode = 0600,
		.prepare = prepare_perfetto,
		.write_samples = write_perfetto,
		.needs_samples = true,
	},
	{
		.name = "folded",
		.extensions = { ".folded", ".collapsed" },
		.mode = 0666,
		.write_profile = write_folded,
		.needs = { .comm_only = true },
	},
	{
		.name = "json",
		.extensions = { ".json" },
		.mode = 0600,
		.prepare = prepare_json,
		.write_samples = write_json,
		.needs_samples = true,
	},
};

static bool advise_formats(struct reel_error *err)
{
	SCOPED_BUFFER names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		put_format(&names, "%s%s", i ? ", " : "", formats[i].name);
	return advise(err, "give --to and one of: %s", buffer_string(&names));
}

static bool has_extension(const struct export_format *format, const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(format->extensions) && format->extensions[i]; i++)
		if (ends_with(path, format->extensions[i]))
			return true;
	return false;
}

static const struct export_format *choose_format(const struct conversion *c, struct reel_error *err)
{
	for (const struct export_format *format = formats; format < formats + ARRAY_SIZE(formats);
	     format++)
		if (c->format ? strcmp(c->format, format->name) == 0
			      : has_extension(format, c->output))
			return format;
	if (c->format)
		fail(err, REEL_INVALID, "'%s' is not a format", c->format);
	else if (strcmp(c->output, "-") == 0)
		fail(err, REEL_INVALID, "no format was chosen");
	else
		fail(err, REEL_INVALID, "cannot tell the format from the name %s", c->output);
	advise_formats(err);
	return NULL;
}

static bool refuse_other_formats_flags(const struct conversion *c,
				       const struct export_format *format, struct reel_error *err)
{
	const char *flag = format->write_dir == write_ctf ? NULL : given_ctf_flag(c);

	if (c->weight && format->write_profile != write_folded)
		return fail(err, REEL_INVALID, "--weight is for folded, not for %s", format->name);
	if (c->with_source && format->write_profile != write_html)
		return fail(err, REEL_INVALID, "--source is for html, not for %s", format->name);
	if ((c->sources.prefix || c->sources.strip) && !c->with_source)
		return fail(err, REEL_INVALID, "--prefix and --prefix-strip need --source");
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
	array_for (each, &args->analysis->inputs.all)
		if (each->fate != FATE_FOREIGN && identify(each->path, STDIN_FILENO, &input) &&
		    same_inode(&input, &output))
			return true;
	return false;
}

bool refuse_input_as_output(const struct analysis_args *args, const char *output,
			    struct reel_error *err)
{
	bool is_part = false;

	array_for (input, &args->analysis->inputs.all)
		is_part |= is_part_of_directory(output, input->path);
	if (!is_part && !is_input(args, output))
		return true;
	fail(err, REEL_INVALID, "the output %s is also an input", output);
	return advise(err, "choose another name for the output");
}

/* Sets *samples to the number that were written. */
static bool write_output(struct conversion *c, const struct export_format *format,
			 uint64_t *samples, struct reel_error *err)
{
	SCOPED(output_file_close) struct output_file out = OUTPUT_FILE_NONE;
	SCOPED_PROFILE profile = { 0 };
	bool ok;

	/* A write past the limit on file size should fail like any other. */
	signal(SIGXFSZ, SIG_IGN);
	if (format->write_dir)
		ok = format->write_dir(c, err);
	else
		ok = output_file_open(&out, c->output, format->mode, err) &&
		     (format->write_samples
			      ? format->write_samples(c, &out, err)
			      : profile_load(&profile, c->args.analysis, &format->needs, err) &&
					format->write_profile(c, &profile, &out, err)) &&
		     output_file_commit(&out, err);
	*samples = format->write_profile ? profile.total.samples : c->args.analysis->stats.samples;
	return ok;
}

int convert(struct conversion *conversion)
{
	struct analysis_args *args = &conversion->args;
	struct reel_error err;
	const struct export_format *format = choose_format(conversion, &err);
	bool to_stdout = strcmp(conversion->output, "-") == 0;
	uint64_t samples;

	args->options.accepts_profiles = format && !format->needs_samples;
	args->hides_progress = to_stdout && isatty(STDOUT_FILENO);
	bool ok = format && refuse_other_formats_flags(conversion, format, &err) &&
		  (!format->prepare || format->prepare(conversion, &err)) &&
		  analysis_args_open(args, &err) &&
		  refuse_input_as_output(args, conversion->output, &err) &&
		  write_output(conversion, format, &samples, &err);

	if (ok && !args->is_quiet && !to_stdout)
		say("[ perfreel convert: wrote %s (%s, %" PRIu64 " samples) ]", conversion->output,
		    format->name, samples);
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
	  "html, firefox, perfetto, pprof, folded, ctf or json (default: by OUT's extension)" },
	{ 'o', "output", "OUT", set_output, offsetof(struct conversion, output),
	  "the file, or for CTF the directory (default: -, standard output)" },
	{ 0, "weight", "KIND", set_weight, 0,
	  "what a folded line adds up: period (default) or samples" },
	{ 0 },
};

const struct flag page_flags[] = {
	{ 0, "source", NULL, set_true, offsetof(struct conversion, with_source),
	  "put the source lines around each frame into the page" },
	{ 0, "prefix", "DIR", set_text, offsetof(struct conversion, sources.prefix),
	  "look for source files under DIR" },
	{ 0, "prefix-strip", "N", set_unsigned, offsetof(struct conversion, sources.strip),
	  "first drop N directories from their paths" },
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
			{ "HTML", page_flags },
			{ "CTF", ctf_flags, offsetof(struct conversion, ctf) },
			ANALYSIS_FLAG_GROUPS(offsetof(struct conversion, args)),
			{ 0 },
		},
	.run = run_convert,
};
