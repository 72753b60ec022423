#include "input.h"

#include <stdio.h>

#include "base/file.h"
#include "base/output_file.h"
#include "message.h"

const struct flag input_flags[] = {
	{ 'i', "input", "FILE", set_text, offsetof(struct command_input, path),
	  "the recording, or - for stdin (default: perf.data, or stdin if that is a pipe)" },
	{ 'f', "force", NULL, accept_always, 0,
	  "accepted for compatibility; file ownership is not checked" },
	{ 0 },
};

void input_parse_flags(const struct command *command, int argc, char **argv, void *options,
		       struct command_input *input)
{
	int operands = parse_flags(command, argc, argv, options);
	struct reel_error err;

	if (operands + !!input->path > 1) {
		fail(&err, REEL_INVALID, "'%s' reads only one recording: unexpected '%s'",
		     command->name, argv[operands - 1]);
		exit(report_error(&err));
	}
	input->path = input->path ?: argv[0];
}

bool input_open(struct command_input *input, struct reader_options options, struct reel_error *err)
{
	options.notices = notices_up_to(NOTICE_INFO);
	input->reader = reader_open(input_path(input->path), &options, err);
	return input->reader;
}

void input_show_progress(struct command_input *input)
{
	uint64_t done, total;

	reader_progress(input->reader, &done, &total);
	show_progress("reading", done, total);
}

bool input_summarize(struct command_input *input, struct summary *summary, struct reel_error *err)
{
	if (!input_open(input, (struct reader_options){ .with_compressed = true }, err))
		return false;
	for (const struct record *record; (record = input_next(input));)
		if (!summary_add(summary, record, err))
			return false;
	return summary_finish(summary, reader_metadata(input->reader), err);
}

bool input_read_metadata(struct command_input *input, struct reel_error *err)
{
	if (!input_open(input, (struct reader_options){ 0 }, err))
		return false;
	while (reader_info(input->reader)->format == FORMAT_PIPE && input_next(input))
		continue;
	reader_stop(input->reader);
	return true;
}

int input_finish(struct command_input *input, bool ok, struct reel_error *err)
{
	ok = ok && (!input->reader || reader_outcome(input->reader, err));
	reader_close(MOVE(input->reader));
	return ok ? EXIT_SUCCESS : report_error(err);
}

bool print_buffer(struct buffer *text, struct reel_error *err)
{
	if (!buffer_check(text, err))
		return false;
	clear_status();
	if (fflush(stdout) != 0 || !write_all(STDOUT_FILENO, text->data, text->size))
		return fail_write(err, "-");
	text->size = 0;
	return true;
}
