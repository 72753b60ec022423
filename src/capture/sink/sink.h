/* Where parcels end up: one output, a series of files, or memory until a dump is asked for. */
#pragma once

#include "capture/sink/finalizer.h"

struct record_sink;

struct sink_progress {
	struct chunk_stats stats;
	uint64_t bytes;
	uint64_t settled_time; /* no sample from before it is still on its way */
};

/* Prepares the output, but replaces nothing until sink_publish. */
struct record_sink *sink_open(const struct record_options *options,
			      const struct record_layout *layout, int wake_fd,
			      struct reel_error *err);
bool sink_publish(struct record_sink *sink, struct reel_error *err);
/* Accepts NULL. */
void sink_free(struct record_sink *sink);

bool sink_is_stream(const struct record_sink *sink);
/* Whether it writes nothing until a dump is asked for. */
bool sink_is_flight_recorder(const struct record_sink *sink);
/* The size at which it starts a new file by itself, or 0. */
uint64_t sink_file_limit(const struct record_sink *sink);
/* NULL unless files get timestamped names. */
struct file_finalizer *sink_finalizer(const struct record_sink *sink);

/* From one thread at a time, in order. */
bool sink_write(struct record_sink *sink, const struct record_chunk *chunk, struct reel_error *err);
/* From any thread. After sink_finish it counts what the files hold, and until then what arrived. */
struct sink_progress sink_progress(struct record_sink *sink);
/* After the last parcel, or a failure. `lost` is each listed event's total, or NULL if unknown. */
bool sink_finish(struct record_sink *sink, const uint64_t *lost, struct reel_error *err);
