/* Uses the symbolizer in the ways that the example does not, and prints what it gets.
 *
 *	pull-samples MAX_SAMPLES FLAGS SYMFS PATH...
 *
 * An empty SYMFS or PATH stands for NULL. */
#include <perfreel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_warning(void *context, const char *text)
{
	fprintf(context, "warning: %s\n", text);
}

/* Frees the options' strings at once, because the library must have copied them. */
static struct reel_symbolizer *open_symbolizer(char **words, size_t count, struct reel_error *err)
{
	char **strings = calloc(count, sizeof *strings);

	if (!strings)
		abort();
	for (size_t i = 1; i < count; i++)
		strings[i] = words[i][0] ? strdup(words[i]) : NULL;
	const struct reel_symbolizer_options options = {
		.size = sizeof options,
		.warn = print_warning,
		.context = stderr,
		.flags = strtoull(words[0], NULL, 0),
		.symfs = strings[1],
		.paths = count > 2 ? (const char *const *)strings + 2 : NULL,
		.path_count = count - 2,
	};
	struct reel_symbolizer *symbolizer = reel_symbolizer_open(&options, err);

	for (size_t i = 1; i < count; i++)
		free(strings[i]);
	free(strings);
	return symbolizer;
}

static void print_stack(const struct reel_symbolized_sample *sample)
{
	for (size_t i = sample->frame_count; i--;)
		printf("%s%s%c", sample->frames[i]->function ?: "[unknown]",
		       sample->frames[i]->line ? ":line" : "", i ? ';' : '\n');
}

int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;
	struct reel_error err = { 0 };
	struct reel_symbolizer *symbolizer = open_symbolizer(argv + 2, argc - 2, &err);

	for (long left = strtol(argv[1], NULL, 0); symbolizer && left; left--) {
		const struct reel_symbolized_sample *sample =
			reel_symbolizer_next(symbolizer, NULL);

		if (!sample) {
			/* The end is reported again, with the same outcome. */
			if (reel_symbolizer_next(symbolizer, &err))
				abort();
			break;
		}
		print_stack(sample);
	}
	reel_symbolizer_close(symbolizer);
	if (err.status != REEL_OK)
		fprintf(stderr, "status %d: %s; %s\n", err.status, err.message, err.advice);
	return err.status != REEL_OK;
}
