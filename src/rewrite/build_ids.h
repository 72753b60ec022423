/* Looks up, on this machine, the build-ids of the binaries that a recording maps. */
#pragma once

#include "stream/write/copier.h"

/* The caller sets `metadata`, `copier` and `notices`, and zeroes the rest. */
struct build_id_finder {
	const struct metadata *metadata;
	struct copier *copier;
	struct notices notices;
	struct intern paths; /* paths that are already handled */
	size_t listed;	     /* how many of the metadata's build-ids are in `paths` */
	size_t missing;
};

/* Call this before copying an MMAP or MMAP2, so that a stream has the build-id before its use. */
bool find_build_id(struct build_id_finder *finder, const struct record *record,
		   struct reel_error *err);
void warn_of_missing_build_ids(const struct build_id_finder *finder);
void build_id_finder_free(struct build_id_finder *finder);
