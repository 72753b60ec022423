/* The workers' part: counts a parcel's records, gives them their written layout, and compresses. */
#pragma once

#include "capture/stage/layout.h"
#include "capture/stage/map_history.h"
#include "capture/stage/parcel.h"

struct packer;

struct packer_options {
	const struct layout *layout;
	struct map_history *history; /* for live unwinding, or NULL */
	unsigned workers;
	int level;
	bool notes_sleepers;
};

struct packer *packer_new(const struct packer_options *options, struct reel_error *err);
bool packer_pack(struct packer *packer, unsigned worker, struct parcel *parcel,
		 struct reel_error *err);
/* Accepts NULL. */
void packer_free(struct packer *packer);
