/* The tracepoints of a recording: their fields, and their text as the kernel would print it. Once
 * loaded, all of this is read-only, so any number of threads may use it. */
#pragma once

#include "format/metadata.h"
#include "tracepoint/field.h"

struct tracepoint {
	uint64_t id; /* its events' attr.config */
	const char *system, *name;
	/* In the format's order. The first common_count are those that every tracepoint has. */
	const struct field *fields;
	size_t field_count, common_count;
	uint64_t declared_size; /* of all its fields, each at least 1; a sample may have less */
	const struct print_format *print_format; /* NULL if it could not be compiled */
};

struct tracepoints;

/* Reads tracing data. What is damaged in it is left out with a warning, so only a lack of memory
 * is a failure. The bytes are not needed afterwards. */
struct tracepoints *tracepoints_parse(struct cursor bytes, const struct notices *notices,
				      struct reel_error *err);
/* The same, for a recording. One without tracing data gives an empty set. */
struct tracepoints *tracepoints_load(const struct metadata *metadata, const struct notices *notices,
				     struct reel_error *err);
/* Accepts NULL. */
void tracepoints_free(struct tracepoints *set);
DEFINE_SCOPED(tracepoints_cleanup, struct tracepoints, tracepoints_free)

/* NULL if the event is no tracepoint, or its format is missing. */
const struct tracepoint *tracepoint_of(const struct tracepoints *set,
				       const struct perf_event_attr *attr);

/* Names kernel addresses, for %ps and %pS. */
struct kernel_symbolizer {
	/* The function that holds the address, and where it starts; or NULL. */
	const char *(*name)(void *context, uint64_t address, uint64_t *start);
	void *context;
};

/* Appends what `perf script` shows for a sample's raw bytes, which may be of any size. Strings come
 * as recorded, control characters included. The namer may be NULL. */
void put_tracepoint_text(struct buffer *b, const struct tracepoint *tracepoint, const uint8_t *raw,
			 size_t raw_size, const struct kernel_symbolizer *symbolizer);
