/* Where parcels end up: one output, a series of files, or memory until a dump is asked for. */
#pragma once

#include "capture/sink/archive.h"

struct sink;

struct sink_progress {
	struct tally tally;
	uint64_t bytes;
	uint64_t settled_time; /* no sample from before it is still on its way */
};

/* Prepares the output, but replaces nothing until sink_publish. */
struct sink *sink_open(const struct record_options *options, const struct layout *layout,
		       int wake_fd, struct reel_error *err);
bool sink_publish(struct sink *sink, struct reel_error *err);
/* Accepts NULL. */
void sink_free(struct sink *sink);

bool sink_is_stream(const struct sink *sink);
/* Whether it writes nothing until a dump is asked for. */
bool sink_holds(const struct sink *sink);
/* The size at which it starts a new file by itself, or 0. */
uint64_t sink_file_limit(const struct sink *sink);
/* NULL unless files get timestamped names. */
struct archive *sink_archive(const struct sink *sink);

/* From one thread at a time, in order. */
bool sink_take(struct sink *sink, const struct parcel *parcel, struct reel_error *err);
/* From any thread. After sink_finish it counts what the files hold, and until then what arrived. */
struct sink_progress sink_progress(struct sink *sink);
/* After the last parcel, or a failure. `lost` is each listed event's total, or NULL if unknown. */
bool sink_finish(struct sink *sink, const uint64_t *lost, struct reel_error *err);
