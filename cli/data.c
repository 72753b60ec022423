/* perfreel data convert: perf's name for `convert`. */
#include "convert.h"

static bool set_export(struct conversion *c, const char *format, const char *path,
		       struct reel_error *err)
{
	if (c->format && strcmp(c->format, format) != 0)
		return fail(err, REEL_INVALID, "give only one of --to-ctf and --to-json");
	c->format = format;
	return set_output(&c->output, path, err);
}

static bool set_ctf(void *conversion, const char *value, struct reel_error *err)
{
	return set_export(conversion, "ctf", value, err);
}

static bool set_json(void *conversion, const char *value, struct reel_error *err)
{
	return set_export(conversion, "json", value, err);
}

static const struct flag output_flags[] = {
	{ 0, "to-ctf", "DIR", set_ctf, 0, "write a CTF trace" },
	{ 0, "to-json", "FILE", set_json, 0, "write JSON; - is standard output" },
	{ 0 },
};

extern const struct command data_command;

static int run_data(int argc, char **argv)
{
	struct conversion conversion = { 0 };
	bool is_convert = argc > 1 && strcmp(argv[1], "convert") == 0;
	struct reel_error err;

	if (is_convert || (argc > 1 && *argv[1] == '-'))
		analysis_parse_flags(&data_command, argc - is_convert, argv + is_convert,
				     &conversion, &conversion.args);
	if (is_convert && conversion.format)
		return convert(&conversion);
	fail(&err, REEL_INVALID, "%s",
	     is_convert ? "no output was specified" : "'data' must be followed by 'convert'");
	advise(&err, "usage: perfreel data %s", data_command.usage);
	return analysis_args_finish(&conversion.args, false, &err);
}

const struct command data_command = {
	.name = "data",
	.summary = "convert to CTF or JSON, with perf's syntax",
	.usage = "convert --to-ctf DIR|--to-json FILE [-i IN]... [FLAGS]",
	.description = "The same as 'perfreel convert --to ctf' and 'perfreel convert --to json'.",
	.groups =
		(const struct flag_group[]){
			{ "Output", output_flags },
			{ "CTF", ctf_flags, offsetof(struct conversion, ctf) },
			ANALYSIS_FLAG_GROUPS(offsetof(struct conversion, args)),
			{ 0 },
		},
	.run = run_data,
};
