/* From the path that a user gave to the files of a recording. */
#pragma once

#include "base/arena.h"
#include "stream/read/scanner.h"

/* Zeroed means empty. */
struct location {
	const char *name;      /* for messages */
	const char *directory; /* of a directory recording, or NULL */
	path_list siblings;    /* data.0, data.1... in order */
	uint64_t siblings_size;
	struct arena storage;
};

/* Opens the file that has the header: the path itself, stdin for "-", or `data` in a directory. */
struct byte_source *location_open(struct location *location, const char *path,
				  struct reel_error *err);
/* Lists the siblings of a directory's `data`, also when that was named in place of the directory.
 */
bool location_find_siblings(struct location *location, struct reel_error *err);
void location_free(struct location *location);

/* Whether the path has a place among the files of a directory recording, which is given by its own
 * name or by that of its `data`. */
bool is_part_of_directory(const char *path, const char *recording);
