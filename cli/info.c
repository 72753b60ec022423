#include "view/info.h"

#include "input.h"

struct info_options {
	struct command_input input;
	bool as_json;
};

static const struct flag flags[] = {
	{ 0, "json", NULL, set_true, offsetof(struct info_options, as_json),
	  "print one JSON object" },
	{ 0 },
};

extern const struct command info_command;

static int run_info(int argc, char **argv)
{
	struct info_options options = { 0 };
	SCOPED_SUMMARY summary = { 0 };
	SCOPED_BUFFER text = { 0 };
	struct reel_error err;

	input_parse_flags(&info_command, argc, argv, &options, &options.input);
	bool ok = input_summarize(&options.input, &summary, &err);
	if (ok)
		(options.as_json ? put_info_json : put_info_text)(&text, options.input.reader,
								  &summary);
	return input_finish(&options.input, ok && print_buffer(&text, &err), &err);
}

const struct command info_command = {
	.name = "info",
	.summary = "summarize a recording, and check that it is complete",
	.usage = "[FLAGS] [FILE]",
	.description = "Reads a whole recording, and shows its format, machine and events, and how "
		       "many samples and other records it contains or has lost.",
	.groups = (const struct flag_group[]){ { "Input", input_flags,
						 offsetof(struct info_options, input) },
					       { "Output", flags },
					       { 0 } },
	.run = run_info,
};
