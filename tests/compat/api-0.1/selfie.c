/* A program that records itself, but only while it does its real work.
 *
 *	cc -O2 -g selfie.c $(pkg-config --cflags --libs perfreel) -o selfie && ./selfie
 *	perfreel report
 */
#include <inttypes.h>
#include <perfreel.h>
#include <stdio.h>

static volatile uint64_t result;

static __attribute__((noinline)) void warm_up(void)
{
	for (uint64_t i = 0; i < 20000000; i++)
		result += i;
}

static __attribute__((noinline)) void work(void)
{
	for (uint64_t i = 1; i < 20000000; i++)
		result = result * 31 + result / i;
}

static void print_warning(void *context, const char *text)
{
	fprintf(context, "warning: %s\n", text);
}

int main(int argc, char **argv)
{
	const char *path = argc > 1 ? argv[1] : "perf.data";
	struct reel_recorder_options options = {
		.size = sizeof options,
		.warn = print_warning,
		.context = stderr,
		.call_graph = "fp",
		.level = 1,
	};
	const struct reel_totals *totals = NULL;
	struct reel_error err;

	warm_up();
	struct reel_recorder *recorder = reel_recorder_start(path, &options, &err);
	if (recorder) {
		work();
		totals = reel_recorder_stop(recorder, &err);
	}
	int status = !totals;
	if (totals)
		printf("%" PRIu64 " samples, %" PRIu64 " lost\n", totals->samples, totals->lost);
	else
		fprintf(stderr, "%s\n%s\n", err.message, err.advice);
	reel_recorder_close(recorder);
	return status;
}
