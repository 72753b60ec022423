/* A folder of files that takes its name only once it is whole. Until then it is a hidden one. */
#pragma once

#include "base/error.h"

struct output_dir {
	int dir;
	char *path;
	char *staging_path;
};

#define OUTPUT_DIR_NONE ((struct output_dir){ .dir = -1 })

bool output_dir_open(struct output_dir *out, const char *path, struct reel_error *err);
/* Creates the file if need be. No descriptor stays open, so there may be any number of files. */
bool output_dir_append(const struct output_dir *out, const char *name, const void *bytes,
		       size_t size, struct reel_error *err);
/* A folder that has the name is replaced, and its files are deleted. */
bool output_dir_commit(struct output_dir *out, struct reel_error *err);
/* Deletes what was not committed. A signal handler may call this. */
void output_dir_discard(const struct output_dir *out);
/* Discards, and frees. */
void output_dir_close(struct output_dir *out);
