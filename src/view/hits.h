/* Finds the DSOs that samples hit, by IP or call chain, for `buildid-list --with-hits`. */
#pragma once

#include "base/intern.h"
#include "process/table.h"

struct dso_hits {
	struct process_table table;
	struct intern ids, paths; /* `paths` is for mappings without a build-id */
	bool in_kernel;
};

void hits_init(struct dso_hits *hits);
void hits_free(struct dso_hits *hits);
/* Records must come in time order. */
bool hits_add(struct dso_hits *hits, const struct record *record, struct reel_error *err);
bool hits_include(const struct dso_hits *hits, const struct build_id_record *entry);
