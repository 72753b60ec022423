/* A symbolizer: prints each sample of some recordings with its stack, in order of time.
 *
 *	cc stacks.c $(pkg-config --cflags --libs perfreel) -o stacks && ./stacks perf.data...
 */
#include <inttypes.h>
#include <perfreel.h>
#include <stdio.h>

static void print_warning(void *context, const char *text)
{
	fprintf(context, "warning: %s\n", text);
}

static void print_frame(const struct reel_frame *frame)
{
	printf("\t%s (%s)", frame->function ? frame->function : "[unknown]",
	       frame->dso ? frame->dso : "[unknown]");
	if (frame->file)
		printf(" %s:%" PRIu32, frame->file, frame->line);
	puts(frame->inlined ? " inlined" : "");
}

int main(int argc, char **argv)
{
	struct reel_symbolizer_options options = {
		.size = sizeof options,
		.warn = print_warning,
		.context = stderr,
		.paths = argc > 1 ? (const char *const *)argv + 1 : NULL,
		.path_count = argc - 1,
		.flags = REEL_SYMBOLIZE_LINES,
	};
	struct reel_error err;
	struct reel_symbolizer *symbolizer = reel_symbolizer_open(&options, &err);
	const struct reel_symbolized_sample *sample;

	while (symbolizer && (sample = reel_symbolizer_next(symbolizer, &err))) {
		printf("%s %" PRId32 "/%" PRId32 " [%" PRId32 "] %" PRIu64 ": %" PRIu64 " %s\n",
		       sample->comm, sample->pid, sample->tid, sample->cpu, sample->time,
		       sample->weight, sample->event);
		for (size_t i = 0; i < sample->frame_count; i++)
			print_frame(sample->frames[i]);
		putchar('\n');
	}
	reel_symbolizer_close(symbolizer);
	if (err.status != REEL_OK)
		fprintf(stderr, "%s\n%s\n", err.message, err.advice);
	return err.status != REEL_OK;
}
