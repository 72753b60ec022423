/* Every record of one recording in time order, each after all the addresses in it that any view
 * might ask about have been symbolized. This fills the table that `inject --symbols` embeds. It
 * ignores the filters, and runs on the caller's thread. */
#pragma once

#include "analysis/analysis.h"
#include "format/unwound.h"

struct presymbolizer;

/* It is valid until the next one. */
struct presymbolized {
	const struct record *record; /* NULL at the end */
	bool is_sample;		     /* else the rest is unset */
	struct sample fields;
	struct callers callers; /* that were unwound from its stack copy */
};

struct presymbolizer *presymbolizer_open(struct analysis *analysis, struct reel_error *err);
/* Accepts NULL. */
void presymbolizer_close(struct presymbolizer *presymbolizer);
DEFINE_SCOPED(presymbolizer_cleanup, struct presymbolizer, presymbolizer_close)

/* The registry in which the lookups are made. */
struct binaries *presymbolizer_binaries(const struct presymbolizer *presymbolizer);
bool presymbolizer_next(struct presymbolizer *presymbolizer, struct presymbolized *next,
			struct reel_error *err);
