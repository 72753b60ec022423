/* A recording as a CTF 1.8 trace, with the events, fields and environment that perf gives it. */
#pragma once

#include "analysis/analysis.h"
#include "base/output_dir.h"

#define CTF_USUAL_MEMORY (64 * MIB)
#define CTF_USUAL_PACKET_SIZE MIB

struct ctf_options {
	bool with_sideband;
	bool time_of_day;
	uint64_t max_memory; /* of the whole process */
	uint64_t packet_size;
};

/* Gives reading its share of the memory. Call this before analysis_open. */
bool ctf_prepare(const struct ctf_options *options, struct analysis_options *analysis,
		 struct reel_error *err);
/* Checks that a trace may take this name. With `replace`, it may be another trace's. */
bool ctf_check_destination(const char *path, bool replace, struct reel_error *err);
bool ctf_export(struct analysis *analysis, const struct ctf_options *options,
		const struct output_dir *out, struct reel_error *err);
