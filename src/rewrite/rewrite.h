/* inject and repair, which write a new recording from others. Both keep the input's byte order and
 * all of its records. */
#pragma once

#include "symbol/binary.h"

struct rewrite_options {
	const char *output; /* "-" and other streams get pipe format */
	int level;	    /* the zstd level; 0 for no compression */
	struct notices notices;
	struct progress progress;
};

struct inject_options {
	struct rewrite_options rewrite;
	const char *input;
	bool adds_build_ids;
	struct symbol_options symbols; /* for inject_symbols */
};

/* Fails if the input is damaged. A file is then not written, and a stream gets what was
 * readable. */
bool inject(const struct inject_options *options, struct reel_error *err);
/* Like inject, but also unwinds stacks and embeds the symbols used, so that no binaries are
 * needed. */
bool inject_symbols(const struct inject_options *options, struct reel_error *err);

struct repair_options {
	struct rewrite_options rewrite;
	const char *const *inputs;
	size_t input_count;
};

struct repair_result {
	bool was_written; /* may be true after a failure, if an input was damaged */
	uint64_t records, samples;
	uint64_t first_time, last_time; /* sample times; 0 if there are none */
};

/* Joins the readable parts of the inputs, which must have the same events. */
bool repair(const struct repair_options *options, struct repair_result *recovery,
	    struct reel_error *err);
