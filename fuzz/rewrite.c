/* Fuzzes `inject` and `repair`. Their output must be valid, and must have every sample of the
 * input, each with the same event. */
#include "rewrite/rewrite.h"

#include <assert.h>

#include "input.h"
#include "stream/read/reader.h"

static char directory[] = "/tmp/perfreel-fuzz-XXXXXX";
static char file[sizeof directory + sizeof "/output"];

static void clean_up(void)
{
	unlink(file);
	rmdir(directory);
}

struct reading {
	uint64_t samples;
	uint64_t digest; /* an order-independent hash of the samples' events */
	bool is_valid, has_late_ids;
};

static uint64_t hash_event(const struct event *event)
{
	return event ? hash_u64(hash_u64(event->attr.config + 1) + event->attr.type) : 0;
}

static struct reading read_recording(const char *path)
{
	struct reel_error err;
	struct reader *reader = reader_open(path, &(struct reader_options){ 0 }, &err);
	struct reading found = { 0 };

	assert(reader);
	for (const struct record *record; (record = reader_next(reader));) {
		if (record->type != RECORD_SAMPLE)
			continue;
		found.samples++;
		found.digest += hash_event(record->event);
	}
	found.is_valid = reader_outcome(reader, &err);
	found.has_late_ids = reader_metadata(reader)->late_id_count;
	reader_close(reader);
	return found;
}

/* If an event was declared too late, `repair` to a file may reassign or drop its samples. */
static void check_output(const char *input, const char *output,
			 const struct repair_result *recovery)
{
	struct reading given = read_recording(input), kept = read_recording(output);

	if (recovery && given.has_late_ids && output == file) {
		assert(kept.is_valid && kept.samples == recovery->samples);
		return;
	}
	assert(kept.is_valid || (recovery && given.has_late_ids));
	assert(kept.samples == given.samples && kept.digest == given.digest);
}

static void try_inject(const char *input, struct rewrite_options rewrite, bool with_symbols)
{
	struct inject_options options = {
		.rewrite = rewrite,
		.input = input,
		.symbols = NO_BINARIES,
	};
	struct reel_error err;

	if ((with_symbols ? inject_symbols : inject)(&options, &err))
		check_output(input, rewrite.output, NULL);
}

static void try_repair(const char *input, struct rewrite_options rewrite)
{
	struct repair_options options = {
		.rewrite = rewrite,
		.inputs = (const char *[]){ input },
		.input_count = 1,
	};
	struct repair_result recovery;
	struct reel_error err;

	repair(&options, &recovery, &err);
	if (recovery.was_written)
		check_output(input, rewrite.output, &recovery);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_INPUT input = input_of(data, size);
	SCOPED_INPUT injected = input_of(data, 0);
	SCOPED_INPUT repaired = input_of(data, 0);
	bool with_symbols = size / 16 % 2, to_stream = size / 32 % 2;
	int level = size / 8 % 2;

	if (!*file && !(mkdtemp(directory) && atexit(clean_up) == 0))
		abort();
	snprintf(file, sizeof file, "%s/output", directory);

	try_inject(input.path,
		   (struct rewrite_options){ .output = to_stream ? injected.path : file,
					     .level = level },
		   with_symbols);
	try_repair(input.path, (struct rewrite_options){ .output = to_stream ? repaired.path : file,
							 .level = level });
	return 0;
}
