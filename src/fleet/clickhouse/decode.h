/* Builds a profile from the replies to the queries in load.c. No I/O, and no byte is trusted. */
#pragma once

#include "fleet/clickhouse/row_binary.h"
#include "profile/profile.h"

struct stored_sum {
	uint64_t series, stack;
	struct amount amount;
};

/* Zeroed, with the first two set, means fresh. */
struct reply_decoder {
	struct profile *profile;
	struct intern *label_keys;

	ARRAY(struct stored_sum) sums;
	struct map labels_by_series;
	/* The hashes to look up next. Each is listed once. */
	hash_list wanted_stacks, wanted_locations;
	hash_list chains;	   /* for each stack, its depth and then its locations */
	struct map chain_by_stack; /* an index into `chains`; UINT64_MAX until its row has come */
	struct map frame_by_location; /* the innermost; PROFILE_NONE until its row has come */
	uint64_t nameless_samples;    /* whose stack, or a location of it, has no row */
};

void reply_decoder_free(struct reply_decoder *decoder);

/* Call these in this order, each for any number of replies. `decoder` is a struct reply_decoder. */

/* event, unit, label_keys */
bool decode_events(void *decoder, struct cursor rows, struct reel_error *err);
/* series, series XOR stack, samples, weight */
bool decode_sums(void *decoder, struct cursor rows, struct reel_error *err);
/* series, event, unit, label_keys, label_values, and a time or UINT64_MAX */
bool decode_series(void *decoder, struct cursor rows, struct reel_error *err);
/* hash, locations; a stack that no sum has is skipped */
bool decode_stacks(void *decoder, struct cursor rows, struct reel_error *err);
/* hash, kind, dso, path, build_id, address, functions, files, lines */
bool decode_locations(void *decoder, struct cursor rows, struct reel_error *err);

/* Adds the sums to the profile, in an order that does not depend on the server's. */
bool reply_decoder_finish(struct reply_decoder *decoder, struct reel_error *err);
