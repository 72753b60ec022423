/* Makes a recording's summary: its samples, symbolized, and summed by stack and labels. */
#pragma once

#include "analysis/options.h"
#include "analysis/probe.h"

enum candidate_kind {
	CANDIDATE_RECORDING,
	CANDIDATE_STREAM,     /* in pipe format, so only its end can show whether it is finished */
	CANDIDATE_UNFINISHED, /* a recording that is being written or copied, or was cut short */
	CANDIDATE_SUMMARY,
	CANDIDATE_OTHER,
};

/* A file that may be pushed. */
struct candidate {
	const char *path;
	enum candidate_kind kind;
	uint64_t id;		/* 0 for a summary that has been renamed */
	struct input_info info; /* of a recording */
};

/* Reads only the start of the file. The path must outlive the candidate. */
bool candidate_probe(struct candidate *candidate, const char *path, struct reel_error *err);
/* Says why one that is unfinished, or of another kind, cannot be pushed. Always returns false. */
bool candidate_refuse(const struct candidate *candidate, struct reel_error *err);

/* Consecutive recordings share their symbols. Zeroed, with `options` set, means fresh. */
struct summarizer {
	struct analysis_options options; /* its inputs are ignored */
	unsigned uses;
};

/* Fills an empty profile, and sets its origin's id. A recording that turns out to be unfinished is
 * refused, and its kind is changed. For a damaged one this fails too, but leaves in the profile all
 * that could be read; after any other failure the profile's id is 0. */
bool summarize(struct summarizer *summarizer, struct candidate *candidate, struct profile *summary,
	       struct reel_error *err);
/* Warns of missing binaries, and frees the symbols. */
void summarizer_rest(struct summarizer *summarizer);
/* Reads one summary into an empty profile. */
bool summary_import(const char *path, struct profile *summary, const struct notices *notices,
		    struct reel_error *err);
