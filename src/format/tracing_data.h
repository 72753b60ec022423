/* Just enough of tracing data to name the tracepoints in it. */
#pragma once

#include "base/buffer.h"

bool tracing_data_starts(const uint8_t *bytes, size_t size);

struct tracepoint_walk {
	struct cursor rest;
	const char *system;
	uint32_t formats_left, systems_left;
};

/* The cursor is over the whole of the tracing data. */
struct tracepoint_walk tracepoint_walk_start(struct cursor c);
/* Gives the next tracepoint's id and puts its "system:name". False at the end. */
bool tracepoint_walk_next(struct tracepoint_walk *walk, uint64_t *id, struct buffer *name);
