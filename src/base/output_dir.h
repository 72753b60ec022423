/* An output directory that appears atomically. It is written under a hidden name, then renamed. */
#pragma once

#include "base/error.h"

struct output_dir {
	int dir;
	char *path;
	char *staging_path;
};

#define OUTPUT_DIR_NONE ((struct output_dir){ .dir = -1 })

bool output_dir_open(struct output_dir *out, const char *path, struct reel_error *err);
/* Creates the file if needed. No fd stays open, so the number of files is unlimited. */
bool output_dir_append(const struct output_dir *out, const char *name, const void *bytes,
		       size_t size, struct reel_error *err);
/* Replaces any existing directory of that name, and deletes its files. */
bool output_dir_commit(struct output_dir *out, struct reel_error *err);
/* Deletes uncommitted output. Async-signal-safe. */
void output_dir_discard(const struct output_dir *out);
/* Deletes uncommitted output, and frees the struct's resources. */
void output_dir_close(struct output_dir *out);
