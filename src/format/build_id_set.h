/* A set of build-ids with their paths, in insertion order. A zeroed set is empty. The array macros
 * work on it. */
#pragma once

#include "base/error.h"
#include "base/intern.h"
#include "format/sideband.h"

struct build_id_set {
	struct build_id_record *items;
	size_t count, capacity;
	struct intern seen;
};

/* Copies the entry's path. */
bool build_id_set_add(struct build_id_set *set, const struct build_id_record *entry,
		      struct reel_error *err);
/* Adds the build-id that an MMAP2 carries, if it has one. */
bool build_id_set_add_mapping(struct build_id_set *set, const struct record *mmap2,
			      struct reel_error *err);
void build_id_set_free(struct build_id_set *set);
