/* The tracepoints of a recording: their fields, and their text as the kernel would print it. A
 * loaded set is read-only, and therefore thread-safe. */
#pragma once

#include "format/metadata.h"
#include "tracepoint/field.h"

struct tracepoint {
	uint64_t id; /* the attr.config of its events */
	const char *system, *name;
	/* The fields, in format order. The first common_count are common to all tracepoints. */
	const struct field *fields;
	size_t field_count, common_count;
	uint64_t declared_size; /* sum of field sizes, each at least 1; samples may be smaller */
	const struct print_format *print_format; /* NULL if it could not be compiled */
};

struct tracepoints;

/* Parses tracing data. Damaged parts are skipped with a warning, so it fails only when out of
 * memory. The result does not refer to the bytes. */
struct tracepoints *tracepoints_parse(struct cursor bytes, const struct notices *notices,
				      struct reel_error *err);
/* Parses a recording's tracing data. Returns an empty set if it has none. */
struct tracepoints *tracepoints_load(const struct metadata *metadata, const struct notices *notices,
				     struct reel_error *err);
/* Accepts NULL. */
void tracepoints_free(struct tracepoints *set);
DEFINE_SCOPED(tracepoints_cleanup, struct tracepoints, tracepoints_free)

/* Returns NULL if the event is not a tracepoint, or if its format is missing. */
const struct tracepoint *tracepoint_of(const struct tracepoints *set,
				       const struct perf_event_attr *attr);

/* Symbolizes kernel addresses, for %ps and %pS. */
struct kernel_symbolizer {
	/* Returns the function that contains the address and sets *start, or returns NULL. */
	const char *(*name)(void *context, uint64_t address, uint64_t *start);
	void *context;
};

/* Appends what `perf script` prints for a sample's raw data, which may be of any size. Strings are
 * not escaped. The symbolizer may be NULL. */
void put_tracepoint_text(struct buffer *b, const struct tracepoint *tracepoint, const uint8_t *raw,
			 size_t raw_size, const struct kernel_symbolizer *symbolizer);
/* Whether that text is printable ASCII for every sample. */
bool tracepoint_text_is_printable(const struct tracepoint *tracepoint);
