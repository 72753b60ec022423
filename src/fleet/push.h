/* perfreel push: finds finished recordings, and hands the summary of each to an outbox. */
#pragma once

#include "analysis/options.h"
#include "fleet/outbox.h"

/* Everything that this points to must outlive the push. */
struct push_options {
	struct outbox_options outbox; /* its notices and `cancel` are ignored */
	name_list inputs;	      /* files and directories */
	name_list followed;	      /* directories; with any, it runs until it is stopped */
	uint64_t timeout;	      /* else: how long to go on trying a server that fails */
	/* Its inputs, filters and `cancel` are ignored. Its notices get all of push's own. */
	struct analysis_options analysis;
	/* Told of each input that could not be pushed, after which the others still are. */
	void (*input_failed)(const struct reel_error *err);
};

struct push_totals {
	uint64_t pushed, samples; /* the summaries that were made, and what they hold */
	uint64_t sent;		  /* to a server; those that were waiting for it too */
	uint64_t repeated, empty, expired, unfinished, failed; /* inputs that were not pushed */
	uint64_t pruned;				       /* from a directory */
	uint64_t dropped;				       /* on the way to a server */
	bool has_server;
};

struct push;

struct push *push_open(const struct push_options *options, struct reel_error *err);
/* Accepts NULL. */
void push_close(struct push *push);

/* Fails if a summary could not be written, or is left in the spool. With followed directories, it
 * warns of those and goes on. */
bool push_run(struct push *push, struct reel_error *err);
/* Async-signal-safe. */
void push_request_stop(struct push *push);
struct push_totals push_totals(const struct push *push);
