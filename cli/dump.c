#include "dump.h"

#include "input.h"
#include "view/dump.h"
#include "view/header.h"

#define PRINT_SIZE (128 * KIB)

struct dump_options {
	struct command_input input;
	bool by_time, with_hex;
};

static const struct flag flags[] = {
	{ 0, "by-time", NULL, set_true, offsetof(struct dump_options, by_time),
	  "sort the records by time instead of using file order" },
	{ 'x', "hex", NULL, set_true, offsetof(struct dump_options, with_hex),
	  "also show every record's bytes" },
	{ 0 },
};

static bool dump_records(struct dump_options *options, struct reel_error *err)
{
	struct reader_options reading = { .by_time = options->by_time, .with_compressed = true };
	struct command_input *input = &options->input;
	SCOPED_SUMMARY summary = { 0 };
	SCOPED_BUFFER text = { 0 };

	if (!input_open(input, reading, err))
		return false;
	const struct metadata *metadata = reader_metadata(input->reader);

	/* On a terminal, print each record at once, because the input may be a slow stream. */
	size_t print_size = isatty(STDOUT_FILENO) ? 1 : PRINT_SIZE;

	for (const struct record *record; (record = input_next(input));) {
		put_record_dump(&text, metadata, record, options->with_hex);
		if (!summary_add(&summary, record, err) ||
		    (text.size >= print_size && !print_buffer(&text, err)))
			return false;
	}
	if (!summary_finish(&summary, metadata, err))
		return false;
	put_summary_stats(&text, &summary, metadata);
	return print_buffer(&text, err);
}

static int dump(struct dump_options *options)
{
	struct reel_error err;

	return input_finish(&options->input, dump_records(options, &err), &err);
}

int print_dump(const char *path)
{
	return dump(&(struct dump_options){ .input.path = path });
}

int print_stats(const char *path)
{
	struct command_input input = { .path = path };
	SCOPED_SUMMARY summary = { 0 };
	SCOPED_BUFFER text = { 0 };
	struct reel_error err;
	bool ok = input_summarize(&input, &summary, &err);

	if (ok)
		put_summary_stats(&text, &summary, reader_metadata(input.reader));
	return input_finish(&input, ok && print_buffer(&text, &err), &err);
}

int print_header(const char *path, bool in_full)
{
	struct command_input input = { .path = path };
	SCOPED_BUFFER text = { 0 };
	struct reel_error err;
	bool ok = input_read_metadata(&input, &err);

	if (ok)
		put_header(&text, input.reader, in_full);
	return input_finish(&input, ok && print_buffer(&text, &err), &err);
}

extern const struct command dump_command;

static int run_dump(int argc, char **argv)
{
	struct dump_options options = { 0 };

	input_parse_flags(&dump_command, argc, argv, &options, &options.input);
	return dump(&options);
}

const struct command dump_command = {
	.name = "dump",
	.summary = "show every record with its offset and fields",
	.usage = "[FLAGS] [FILE]",
	.description = "Each record starts with a line of the form '[CPU] TIME OFFSET [SIZE]: "
		       "PERF_RECORD_TYPE fields'. The records inside a compressed one follow it, "
		       "and share its offset. The counts of 'report --stats' come last.",
	.groups = (const struct flag_group[]){ { "Input", input_flags,
						 offsetof(struct dump_options, input) },
					       { "Output", flags },
					       { 0 } },
	.run = run_dump,
};
