/* Writes a recording that some metadata describes, usually a reader's. It passes on the events,
 * features and build-ids as they appear there, so its caller handles only records. */
#pragma once

#include "format/metadata.h"

struct copier;

struct copier_options {
	/* A file takes this name only when finished. "-" and other streams get pipe format. */
	const char *path;
	const struct metadata *metadata; /* must outlive the copier; gives the byte order */
	int level;			 /* of zstd; 0: plain */
	/* Leaves out an attr's tail past 128 bytes if that is zero. perf 6.1 takes a longer attr
	 * from a pipe, but not from a file. */
	bool shortens_attrs;
	bool drops_stack_copies; /* the caller passes such samples through put_unwound_sample */
	struct notices notices;	 /* told what the output cannot hold */
};

struct copier *copier_open(const struct copier_options *options, struct reel_error *err);
/* Discards a file that was not finished. Accepts NULL. */
void copier_free(struct copier *copier);
DEFINE_SCOPED(copier_release, struct copier, copier_free)

/* Any record of a reader, or a made-up one with its type, bytes and size. */
bool copier_add_record(struct copier *copier, const struct record *record, struct reel_error *err);
bool copier_add_build_id(struct copier *copier, const struct build_id_record *entry,
			 struct reel_error *err);
bool copier_finish(struct copier *copier, struct reel_error *err);

bool copier_is_stream(const struct copier *copier);
