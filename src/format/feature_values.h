/* Decodes the structured features. Each function returns false or NULL if the recording lacks its
 * feature. Strings live as long as the metadata. */
#pragma once

#include "format/metadata.h"

/* Returns "x86_64", "aarch64" and so on: from ARCH, else E_MACHINE, else the register mask. */
const char *metadata_arch(const struct metadata *metadata);
/* Returns whether the recording has tracepoints, but ended before perf wrote their formats. */
bool metadata_lost_tracing_data(const struct metadata *metadata);
bool metadata_cpus(const struct metadata *metadata, uint32_t *available, uint32_t *online);
bool metadata_memory(const struct metadata *metadata, uint64_t *kib);
/* Gets the times of the first and the last sample, as the recorder stored them. */
bool metadata_sample_times(const struct metadata *metadata, uint64_t *first, uint64_t *last);
const char *metadata_pmu_name(const struct metadata *metadata, uint32_t type);
/* Looks up a key of simpleperf's META_INFO, such as "simpleperf_version" or "clockid". */
const char *metadata_simpleperf_meta_info(const struct metadata *metadata, const char *key);

/* Iterates over a string list: `for (const char *word; (word = next_string(&iter));)`. */
struct string_iter {
	struct cursor rest;
	uint32_t left;
};

const char *next_string(struct string_iter *iter);
/* Returns the recorder's own command line, which is empty if the feature is absent. */
struct string_iter metadata_command_line(const struct metadata *metadata);
/* Appends that command line, space-separated. */
void put_command_line(struct buffer *b, const struct metadata *metadata);

/* One instant, on both the wall clock and the clock of the records. */
struct clock_data {
	uint32_t clock; /* a CLOCK_* id */
	uint64_t wall_ns, clock_ns;
};

bool metadata_clock(const struct metadata *metadata, struct clock_data *clock);

struct compression {
	uint32_t version, kind, level, ratio, max_content_size; /* kind 1 is zstd */
};

bool metadata_compression(const struct metadata *metadata, struct compression *compression);
