/* `sched latency`: for each task, how long it waited for a CPU once it could run. */
#pragma once

#include "analysis/analysis.h"
#include "base/output_file.h"

enum latency_key { LATENCY_AVG, LATENCY_MAX, LATENCY_SWITCH, LATENCY_RUNTIME, LATENCY_PID };
enum { LATENCY_KEY_COUNT = LATENCY_PID + 1 };

/* Zeroed means the defaults. */
struct latency_options {
	enum latency_key keys[LATENCY_KEY_COUNT];
	size_t key_count;
	bool by_tid; /* else tasks of one name share a row */
	int_list cpus;
	struct time_ranges times;
};

bool latency_parse_keys(struct latency_options *options, const char *text, struct reel_error *err);
bool latency_write(struct analysis *analysis, const struct latency_options *options,
		   struct output_file *out, struct reel_error *err);
