/* This machine's tracepoints, as tracefs describes them. */
#pragma once

#include "base/buffer.h"

/* A descriptor of the `events` folder, or -1. With a NULL path, tracefs is looked for; where none
 * is mounted, a privileged caller gets a mount of its own that ends with the descriptor. */
int tracefs_open(const char *path, struct reel_error *err);

struct tracefs_event {
	uint64_t id;
	const char *name; /* "sched:sched_switch" */
};

/* The name lasts only for the call. */
typedef bool tracefs_visitor(void *context, const struct tracefs_event *event,
			     struct reel_error *err);

/* Visits, in order of name, the tracepoints that match both globs. To find none is no failure. */
bool tracefs_find(int tracefs, const char *system, const char *event, tracefs_visitor *visit,
		  void *context, struct reel_error *err);

/* Puts the payload of the TRACING_DATA feature, for these events. They may repeat. One whose name
 * is NULL is found by its id, which means reading every id that the kernel has. */
bool put_tracing_data(struct buffer *b, const struct tracefs_event *events, size_t count,
		      const char *tracefs_path, struct reel_error *err);
