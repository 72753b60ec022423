/* Which binaries the samples of a recording fell in, or passed through on their way there. */
#pragma once

#include "base/intern.h"
#include "process/table.h"

struct dso_hits {
	struct process_table table;
	struct intern ids, paths; /* a path stands for a mapping that carried no build-id */
	bool in_kernel;
};

void hits_init(struct dso_hits *hits);
void hits_free(struct dso_hits *hits);
/* Records must come in time order. */
bool hits_add(struct dso_hits *hits, const struct record *record, struct reel_error *err);
bool hits_include(const struct dso_hits *hits, const struct build_id_record *entry);
