/* The features that have structure, as values. Each is false or NULL if the recording lacks it.
 * Texts last as long as the metadata. */
#pragma once

#include "format/metadata.h"

/* "x86_64", "aarch64"...: ARCH, or failing that E_MACHINE, or the registers recorded. */
const char *metadata_arch(const struct metadata *metadata);
/* Whether it has tracepoints, and ended before perf had written their formats. */
bool metadata_lost_tracing_data(const struct metadata *metadata);
bool metadata_cpus(const struct metadata *metadata, uint32_t *available, uint32_t *online);
bool metadata_memory(const struct metadata *metadata, uint64_t *kib);
/* Of the first and the last sample, as the recorder saw them. */
bool metadata_sample_times(const struct metadata *metadata, uint64_t *first, uint64_t *last);
const char *metadata_pmu_name(const struct metadata *metadata, uint32_t type);
/* From simpleperf's META_INFO: "simpleperf_version", "clockid", "android_version"... */
const char *metadata_simpleperf_fact(const struct metadata *metadata, const char *key);

/* A run of texts: `for (const char *word; (word = next_string(&walk));)`. */
struct string_iter {
	struct cursor rest;
	uint32_t left;
};

const char *next_string(struct string_iter *walk);
/* The recorder's own command line; empty if absent. */
struct string_iter metadata_command_line(const struct metadata *metadata);
/* The same, joined by spaces. */
void put_command_line(struct buffer *b, const struct metadata *metadata);

/* One instant, on the wall clock and on the clock of the records. */
struct clock_data {
	uint32_t clock; /* a CLOCK_* id */
	uint64_t wall_ns, clock_ns;
};

bool metadata_clock(const struct metadata *metadata, struct clock_data *clock);

struct compression {
	uint32_t version, kind, level, ratio, largest_content; /* kind 1 is zstd */
};

bool metadata_compression(const struct metadata *metadata, struct compression *compression);
