/* Any bytes as a recording, through `inject` and `repair`. What they write must read as whole, with
 * every sample that the input gives, and each of the same event. */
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
	uint64_t digest; /* of the samples' events, in any order */
	bool is_sound, has_late_claims;
};

static uint64_t hash_event(const struct event *event)
{
	return event ? hash_u64(hash_u64(event->attr.config + 1) + event->attr.type) : 0;
}

static struct reading read_whole(const char *path)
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
	found.is_sound = reader_outcome(reader, &err);
	found.has_late_claims = reader_metadata(reader)->late_claims;
	reader_close(reader);
	return found;
}

/* Where an event was described too late, `repair` settles whose the samples are. */
static void check_output(const char *input, const struct recovery *recovery)
{
	struct reading given = read_whole(input), kept = read_whole(output);

	assert(kept.is_sound);
	assert(!recovery || kept.samples == recovery->samples);
	assert((recovery && given.has_late_claims) ||
	       (kept.samples == given.samples && kept.digest == given.digest));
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
		check_output(input.path, NULL);
	repair(&repairs, &recovery, &err);
	if (recovery.was_written)
		check_output(input.path, &recovery);
	return 0;
}
