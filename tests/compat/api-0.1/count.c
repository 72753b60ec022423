/* A reader: counts each event's samples, and finds its deepest call chain.
 *
 *	cc count.c $(pkg-config --cflags --libs perfreel) -o count && ./count perf.data
 */
#include <inttypes.h>
#include <perfreel.h>
#include <stdio.h>

enum { MOST_EVENTS = 4096 };

static struct total {
	uint64_t samples, period;
	size_t deepest;
} totals[MOST_EVENTS];

static void print_warning(void *context, const char *text)
{
	fprintf(context, "warning: %s\n", text);
}

static void count(struct total *total, const struct reel_sample *sample)
{
	size_t depth = 0;

	for (size_t i = 0; i < sample->callchain_count; i++)
		depth += sample->callchain[i] < (uint64_t)PERF_CONTEXT_MAX;
	if (depth > total->deepest)
		total->deepest = depth;
	total->samples++;
	total->period += sample->period;
}

int main(int argc, char **argv)
{
	struct reel_reader_options options = {
		.size = sizeof options,
		.warn = print_warning,
		.context = stderr,
	};
	struct reel_error err;
	struct reel_reader *reader =
		reel_reader_open(argc > 1 ? argv[1] : "perf.data", &options, &err);
	const struct reel_record *record;
	const struct reel_event *event;

	while (reader && (record = reel_reader_next(reader, &err))) {
		if (record->type != PERF_RECORD_SAMPLE || !record->event ||
		    record->event->index >= MOST_EVENTS)
			continue;
		const struct reel_sample *sample = reel_reader_sample(reader, &err);
		if (!sample)
			break;
		count(&totals[record->event->index], sample);
	}
	for (size_t i = 0; reader && i < MOST_EVENTS && (event = reel_reader_event(reader, i)); i++)
		printf("%s: %" PRIu64 " samples, period %" PRIu64 ", %zu frames at most\n",
		       event->name, totals[i].samples, totals[i].period, totals[i].deepest);
	reel_reader_close(reader);
	if (err.status != REEL_OK)
		fprintf(stderr, "%s\n", err.message);
	return err.status != REEL_OK;
}
