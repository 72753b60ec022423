/* Finds on this machine the build-ids of the binaries that a recording maps. */
#pragma once

#include "stream/write/copier.h"

/* Set the first three, and leave the rest zero. */
struct build_id_finder {
	const struct metadata *metadata;
	struct copier *copier;
	struct notices notices;
	struct intern paths; /* those that need no more looking at */
	size_t listed;	     /* how many of the metadata's own entries are among them */
	size_t missing;
};

/* Call before copying an MMAP or MMAP2, so that a stream has the id ahead of its use. */
bool find_build_id(struct build_id_finder *finder, const struct record *record,
		   struct reel_error *err);
void warn_of_missing_build_ids(const struct build_id_finder *finder);
void build_id_finder_free(struct build_id_finder *finder);
