/* A folder of files that takes its name only once it is whole. Until then it is a hidden one. */
#pragma once

#include "base/error.h"

struct output_folder {
	int dir;
	char *path;
	char *staging_path;
};

#define OUTPUT_FOLDER_NONE ((struct output_folder){ .dir = -1 })

bool output_folder_open(struct output_folder *out, const char *path, struct reel_error *err);
/* Creates the file if need be. No descriptor stays open, so there may be any number of files. */
bool output_folder_append(const struct output_folder *out, const char *name, const void *bytes,
			  size_t size, struct reel_error *err);
/* A folder that has the name is replaced, and its files are deleted. */
bool output_folder_commit(struct output_folder *out, struct reel_error *err);
/* Deletes what was not committed. A signal handler may call this. */
void output_folder_discard(const struct output_folder *out);
/* Discards, and frees. */
void output_folder_close(struct output_folder *out);
