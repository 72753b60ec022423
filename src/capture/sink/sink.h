/* The destination of record chunks: one output, a series of files, or the flight buffer. */
#pragma once

#include "capture/sink/finalizer.h"

struct record_sink;

struct sink_progress {
	struct chunk_stats stats;
	uint64_t bytes;
	uint64_t settled_time; /* every sample before this time has reached the sink */
	uint64_t failed_files; /* set by sink_finish() */
	bool is_at_max_size;   /* later chunks are dropped, so the recorder must stop */
};

/* Prepares the output, but replaces nothing until sink_publish. */
struct record_sink *sink_open(const struct record_options *options,
			      const struct record_layout *layout, int wake_fd,
			      struct reel_error *err);
bool sink_publish(struct record_sink *sink, struct reel_error *err);
/* Accepts NULL. */
void sink_free(struct record_sink *sink);

bool sink_is_stream(const struct record_sink *sink);
/* Returns whether the sink buffers chunks in memory until a dump is requested. */
bool sink_is_flight_recorder(const struct record_sink *sink);
/* Returns the file size that triggers a switch, or 0. */
uint64_t sink_file_limit(const struct record_sink *sink);
/* Returns NULL unless files get timestamped names. */
struct file_finalizer *sink_finalizer(const struct record_sink *sink);

/* Not thread-safe. Chunks must be passed in order. */
bool sink_write(struct record_sink *sink, const struct record_chunk *chunk, struct reel_error *err);
/* Thread-safe. It counts what has arrived so far, or after sink_finish() what the files contain. */
struct sink_progress sink_progress(struct record_sink *sink);
/* Call this after the last chunk or a failure. `lost` is each listed event's total, or NULL. */
bool sink_finish(struct record_sink *sink, const uint64_t *lost, struct reel_error *err);
