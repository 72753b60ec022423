/* A minimal parser of tracing data, which only lists the tracepoints in it. */
#pragma once

#include "base/buffer.h"

bool has_tracing_data_magic(const uint8_t *bytes, size_t size);

struct tracepoint_iter {
	struct cursor rest;
	const char *system;
	uint32_t formats_left, systems_left;
};

/* The cursor must cover all of the tracing data. */
struct tracepoint_iter tracepoint_iter_start(struct cursor c);
/* Gets the next tracepoint's id, and appends "system:name" to `name`. Returns false at the end. */
bool tracepoint_iter_next(struct tracepoint_iter *iter, uint64_t *id, struct buffer *name);
