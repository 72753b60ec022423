/* Any bytes as a recording, through `inject` and `repair`. What they write must read as whole, with
 * every sample that the input gives. */
#include "rewrite/rewrite.h"

#include <assert.h>

#include "input.h"
#include "stream/reader.h"

static char folder[] = "/tmp/perfreel-fuzz-XXXXXX";
static char output[sizeof folder + sizeof "/output"];

static void clean_up(void)
{
	unlink(output);
	rmdir(folder);
}

struct reading {
	uint64_t samples;
	bool is_sound, has_late_events;
};

static struct reading read_whole(const char *path)
{
	struct reel_error err;
	struct reader *reader = reader_open(path, &(struct reader_options){ 0 }, &err);
	struct reading found = { 0 };

	assert(reader);
	const struct metadata *metadata = reader_metadata(reader);
	size_t events = metadata->events.count, ids = metadata->id_count;

	for (const struct record *record; (record = reader_next(reader));)
		found.samples += record->type == RECORD_SAMPLE;
	found.is_sound = reader_outcome(reader, &err);
	found.has_late_events = metadata->events.count > events || metadata->id_count > ids;
	reader_close(reader);
	return found;
}

/* File format lists all events first, so there a late one can claim earlier samples. */
static void check_output(const char *input)
{
	struct reading given = read_whole(input), kept = read_whole(output);

	assert(given.has_late_events || (kept.is_sound && kept.samples == given.samples));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_INPUT input = input_of(data, size);
	struct rewrite_options rewrite = { .output = output, .level = size / 8 % 2 };
	struct inject_options injection = { rewrite, input.path, .symbols = NO_BINARIES };
	struct repair_options repairs = { rewrite, (const char *[]){ input.path }, 1 };
	struct recovery recovery = { 0 };
	struct reel_error err;

	if (!*output && !(mkdtemp(folder) && atexit(clean_up) == 0))
		abort();
	snprintf(output, sizeof output, "%s/output", folder);

	if ((size / 16 % 2 ? inject_symbols : inject)(&injection, &err))
		check_output(input.path);
	repair(&repairs, &recovery, &err);
	if (recovery.was_written)
		check_output(input.path);
	return 0;
}
