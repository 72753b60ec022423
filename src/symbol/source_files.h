/* Finds source files, and keeps their lines. */
#pragma once

#include "base/buffer.h"
#include "base/build_id.h"
#include "base/intern.h"

struct source_options {
	const char *prefix; /* goes before each absolute path, or is NULL */
	unsigned strip;	    /* leading directories to drop before that */
	bool debuginfod;
};

struct source_text {
	const char *path; /* as the debug information has it */
	bool is_found;
	time_t mtime; /* 0 if it came from debuginfod, which has the right version */
	struct buffer bytes;
	ARRAY(size_t) line_ends;
};

/* Zeroed, with the options set, means empty. */
struct source_files {
	struct source_options options;
	struct intern paths;
	ARRAY(struct source_text *) by_path;
};

/* The id is that of the binary, for debuginfod. NULL when memory runs out. */
const struct source_text *source_files_get(struct source_files *files, const char *path,
					   const struct build_id *id);
void source_files_free(struct source_files *files);

/* Appends a line, escaped and with its tabs expanded. Lines count from 1. */
void put_source_text(struct buffer *out, const struct source_text *file, size_t line);

/* `built` is 0 if it is unknown. */
static inline bool source_is_newer(const struct source_text *file, time_t built)
{
	return built && file->mtime > built;
}
