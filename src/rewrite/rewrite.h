/* Making one recording from others. Both keep the input's byte order, and every record. */
#pragma once

#include "symbol/binary.h"

struct rewrite_options {
	const char *output; /* "-" and other streams get pipe format */
	int level;	    /* of zstd; 0: plain */
	struct notices notices;
	/* May be NULL. Input bytes; `total` is 0 when unknown. */
	void (*progress)(uint64_t done, uint64_t total);
};

struct inject_options {
	struct rewrite_options rewrite;
	const char *input;
	bool adds_build_ids;
	struct binaries_options symbols; /* for inject_symbols */
};

/* A damaged input fails: a file is then not written, and a stream gets what was readable. */
bool inject(const struct inject_options *options, struct reel_error *err);
/* The same, but with stacks unwound and the names in use embedded, so that it needs no binaries. */
bool inject_symbols(const struct inject_options *options, struct reel_error *err);

struct repair_options {
	struct rewrite_options rewrite;
	const char *const *inputs;
	size_t input_count;
};

struct recovery {
	bool was_written; /* even if repair failed: then an input was damaged */
	uint64_t records, samples;
	uint64_t first_time, last_time; /* of the samples; 0 if they have none */
};

/* Joins what is readable of the inputs, which must have the same events. */
bool repair(const struct repair_options *options, struct recovery *recovery,
	    struct reel_error *err);
