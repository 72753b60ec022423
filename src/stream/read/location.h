/* Resolves the path that the user gave to the files of a recording. */
#pragma once

#include "base/arena.h"
#include "stream/read/scanner.h"

/* A zeroed struct is empty. */
struct input_location {
	const char *name;      /* for messages */
	const char *directory; /* of a directory recording, or NULL */
	path_list data_files;  /* data.0, data.1... in order */
	uint64_t data_files_size;
	struct arena storage;
};

/* Opens the file that has the header: the path itself, stdin for "-", or `data` in a directory. */
struct byte_source *input_location_open(struct input_location *location, const char *path,
					struct reel_error *err);
/* Lists the data.N files of a directory recording. The path may name the directory or its
 * `data`. */
bool input_location_find_data_files(struct input_location *location, struct reel_error *err);
void input_location_free(struct input_location *location);

/* Returns whether the path is, or would become, a file of a directory recording. `recording` may
 * name the directory or its `data`. */
bool is_part_of_directory(const char *path, const char *recording);
/* Returns whether the path is one recording in perf's directory format, and not a directory of
 * recordings, one of which may be named `data` too. */
bool is_directory_recording(const char *path);
