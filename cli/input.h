/* What the commands that read one recording share: -i, progress, stdout and the exit status. */
#pragma once

#include "flags.h"
#include "view/summary.h"

/* Zeroed means the default input. */
struct input {
	const char *path;
	struct reader *reader;
	unsigned since_progress;
};

/* -i and -f, for a flag group whose offset is that of a struct input. */
extern const struct flag input_flags[];

/* Like parse_only_flags, but one operand may stand for -i. */
void input_parse_flags(const struct command *command, int argc, char **argv, void *options,
		       struct input *input);

/* Sets input->reader, which prints its warnings. */
bool input_open(struct input *input, struct reader_options options, struct reel_error *err);
void input_show_progress(struct input *input);

static inline const struct record *input_next(struct input *input)
{
	if (unlikely(++input->since_progress % 4096 == 0))
		input_show_progress(input);
	return reader_next(input->reader);
}

/* Opens the input and reads all of it. */
bool input_summarise(struct input *input, struct summary *summary, struct reel_error *err);
/* Opens the input and reads as much as its metadata takes. */
bool input_read_metadata(struct input *input, struct reel_error *err);
/* Call this last, also after a failure. Reports the error, or else any damage, closes the reader
 * and gives the exit status. */
int input_finish(struct input *input, bool ok, struct reel_error *err);

/* Writes the buffer to stdout, and empties it. */
bool print_buffer(struct buffer *text, struct reel_error *err);
