/* Writes a copy of a recording, given its metadata (usually a reader's). It copies the events,
 * features and build-ids as they appear in the metadata, so the caller handles only records. */
#pragma once

#include "format/metadata.h"

struct copier;

struct copier_options {
	/* A file appears at this path only when finished. "-" and other streams get pipe format. */
	const char *path;
	const struct metadata *metadata; /* must outlive the copier; sets the byte order */
	int level;			 /* the zstd level; 0 for no compression */
	/* Omit the bytes of an attr past 128 if they are zero. perf 6.1 accepts a longer attr from
	 * a pipe, but not from a file. */
	bool shortens_attrs;
	bool drops_stack_copies; /* the caller rewrites such samples with put_unwound_sample */
	struct notices notices;	 /* receives warnings about what the output cannot store */
};

struct copier *copier_open(const struct copier_options *options, struct reel_error *err);
/* Discards an unfinished file. Accepts NULL. */
void copier_free(struct copier *copier);
DEFINE_SCOPED(copier_release, struct copier, copier_free)

/* Accepts any record from a reader, or a synthesized one with its type, bytes and size set. */
bool copier_add_record(struct copier *copier, const struct record *record, struct reel_error *err);
bool copier_add_build_id(struct copier *copier, const struct build_id_record *entry,
			 struct reel_error *err);
bool copier_finish(struct copier *copier, struct reel_error *err);

bool copier_is_stream(const struct copier *copier);
