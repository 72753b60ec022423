/* Reads this machine's tracepoints from tracefs. */
#pragma once

#include "base/buffer.h"

/* Returns an fd for the `events` directory, or -1. With a NULL path it searches for tracefs. If
 * none is mounted, a privileged caller gets a private mount that lasts as long as the fd. */
int tracefs_open(const char *path, struct reel_error *err);

struct tracefs_event {
	uint64_t id;
	const char *name; /* "sched:sched_switch" */
};

/* The event's name is valid only during the call. */
typedef bool tracefs_visitor(void *context, const struct tracefs_event *event,
			     struct reel_error *err);

/* Visits the tracepoints that match both globs, sorted by name. No match is not an error. */
bool tracefs_find(int tracefs, const char *system, const char *event, tracefs_visitor *visit,
		  void *context, struct reel_error *err);

/* Appends the TRACING_DATA feature for these events, which may include duplicates. An event with a
 * NULL name is looked up by its id, which requires reading the id of every tracepoint. */
bool put_tracing_data(struct buffer *b, const struct tracefs_event *events, size_t count,
		      const char *tracefs_path, struct reel_error *err);
