/* What has gone wrong with an input so far. Reading goes on wherever it can; zeroed means sound. */
#pragma once

#include "base/error.h"

struct faults {
	const char *name; /* of the file being read */
	bool is_cut;
	bool has_stopped;	 /* by something that cannot be stepped over */
	uint64_t damaged_places; /* `first` describes the first, unless reading stopped */
	uint64_t trailing_text;	 /* bytes */
	struct reel_error first;
};

PRINTF(3, 4) void note_damage(struct faults *faults, uint64_t offset, const char *format, ...);
/* Always false. */
bool note_stop(struct faults *faults, const struct reel_error *err);
void faults_merge(struct faults *faults, const struct faults *others);
