/* The workers' stage: counts a chunk's records, converts them to the written layout, and compresses
 * them. */
#pragma once

#include "capture/python/tracker.h"
#include "capture/stage/cgroup_filter.h"
#include "capture/stage/live_jitdumps.h"
#include "capture/stage/map_history.h"
#include "capture/stage/record_chunk.h"
#include "capture/stage/record_layout.h"
#include "capture/stage/wakeup_filter.h"

struct chunk_packer;

struct packer_options {
	const struct record_layout *layout;
	struct map_history *history;	/* for live unwinding, or NULL */
	struct live_jitdumps *jitdumps; /* the same */
	struct python_tracker *python;	/* or NULL */
	struct wakeup_filter *wakeups;	/* or NULL */
	struct cgroup_filter *cgroups;	/* is told which processes have samples, unless NULL */
	unsigned workers;
	int level;
	bool tracks_offcpu;
};

struct chunk_packer *packer_new(const struct packer_options *options, struct reel_error *err);
bool packer_pack(struct chunk_packer *packer, unsigned worker, struct record_chunk *chunk,
		 struct reel_error *err);
/* Accepts NULL. */
void packer_free(struct chunk_packer *packer);
