/* One function's instructions with their samples, between the source lines that they came from. */
#pragma once

#include "profile/profile.h"
#include "symbol/source_files.h"
#include "view/annotate/disassemble.h"

enum listing_kind { LISTING_INSTRUCTION, LISTING_SOURCE, LISTING_NOTE };

struct listing_line {
	enum listing_kind kind;
	const char *text; /* escaped for a terminal */

	/* The rest is for an instruction. */
	uint64_t address;
	struct amount amount;
	uint32_t target; /* the line that it jumps to, or PROFILE_NONE */
	bool is_target;
};

/* Zeroed means empty. */
struct code_listing {
	ARRAY(struct listing_line) lines;
	struct amount total;
	struct arena strings;
};

#define SCOPED_LISTING SCOPED(listing_free) struct code_listing

struct annotate_options {
	struct disassembler_options disassembler;
	struct source_options sources;
	bool no_source, full_paths;
};

/* What the listings of one command share. Zeroed, with the first three set, means new. */
struct annotator {
	const struct annotate_options *options;
	struct symbol_cache *cache; /* that the profiles were loaded with */
	struct notices notices;
	struct source_files sources;
	struct intern warnings;
};

void annotator_free(struct annotator *annotator);
/* Also warns, once, if the file is missing or newer than `built`. NULL when memory runs out. */
const struct source_text *annotator_source(struct annotator *annotator, const char *path,
					   const struct build_id *id, time_t built);

/* Of the profile's rows that are given, those count whose self time is the function's. */
bool listing_make(struct code_listing *listing, struct annotator *annotator,
		  const struct profile *profile, uint32_t function, const uint32_t *rows,
		  size_t row_count, struct reel_error *err);
void listing_free(struct code_listing *listing);

/* When the DSO was built, or else the time of the last sample, which cannot be earlier; or 0. */
time_t profile_build_time(const struct annotator *annotator, const struct profile *profile,
			  uint32_t dso);
