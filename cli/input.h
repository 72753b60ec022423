/* Code shared by the commands that read one recording: -i, progress, stdout and the exit status. */
#pragma once

#include "flags.h"
#include "view/summary.h"

/* A zeroed struct selects the default input. */
struct command_input {
	const char *path;
	struct reader *reader;
	unsigned since_progress;
};

/* -i and -f, for a flag group whose offset is that of a struct command_input. */
extern const struct flag input_flags[];

/* Like parse_only_flags, but accepts one operand in place of -i. */
void input_parse_flags(const struct command *command, int argc, char **argv, void *options,
		       struct command_input *input);

/* Sets input->reader. The reader's warnings go to stderr. */
bool input_open(struct command_input *input, struct reader_options options, struct reel_error *err);
void input_show_progress(struct command_input *input);

static inline const struct record *input_next(struct command_input *input)
{
	if (unlikely(++input->since_progress % 4096 == 0))
		input_show_progress(input);
	return reader_next(input->reader);
}

/* Opens the input and reads all of it. */
bool input_summarize(struct command_input *input, struct summary *summary, struct reel_error *err);
/* Opens the input and reads only as far as needed to get its metadata. */
bool input_read_metadata(struct command_input *input, struct reel_error *err);
/* Call this last, even after a failure. Reports the error or any damage, closes the reader, and
 * returns the exit status. */
int input_finish(struct command_input *input, bool ok, struct reel_error *err);

/* Writes the buffer to stdout, and empties it. */
bool print_buffer(struct buffer *text, struct reel_error *err);
