/* How a query sees frames. A site is the part of a row's key that a frame decides, and a step is
 * what a frame is in a call tree. All strings here are escaped for a terminal and interned, so
 * equal strings are equal pointers. */
#pragma once

#include "query/functions.h"

enum site_key {
	SITE_DSO = 1,
	SITE_SYMBOL = 2,
	SITE_SRCLINE = 4,
	SITE_SRCFILE = 8,
	SITE_SYMOFF = 16
};
enum step_key { STEP_FUNCTION, STEP_ADDRESS, STEP_SRCLINE };

struct site_options {
	unsigned keys; /* enum site_key */
	enum step_key step_key;
	bool full_source_paths;
};

/* Keys that were not asked for are zero. It is interned as bytes. */
struct site {
	const char *dso, *symbol, *srcline, *srcfile, *symoff;
	uintptr_t function;
};

struct call_step {
	const char *text;
	uintptr_t function;
	uint64_t offset; /* with STEP_ADDRESS */
};

/* Zeroed means empty. */
struct sites {
	struct site_options options;
	const struct profile *profile;
	struct intern sites, steps, strings;
	id_list site_by_frame, step_by_frame;
	id_list self_site_by_leaf; /* of the real function, but with the innermost source line */
	struct function_index functions;
	struct buffer scratch;
};

/* Steps are made only if `with_steps`. False when memory runs out. */
bool sites_build(struct sites *sites, const struct profile *profile,
		 const struct site_options *options, bool with_steps);
void sites_free(struct sites *sites);

static inline const struct site *site_at(const struct sites *sites, uint32_t site)
{
	return intern_bytes(&sites->sites, site);
}

static inline const char *step_text(const struct sites *sites, uint32_t step)
{
	return ((const struct call_step *)intern_bytes(&sites->steps, step))->text;
}
