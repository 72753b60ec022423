/* Puts tracks into text on several threads, and writes it in order. A small track is one job. A
 * large one is many, so that it is written as it is made and its text is never whole in memory. */
#pragma once

#include "export/firefox/track.h"
#include "export/spool.h"

/* Appends them as the items of an array, and frees their lists. */
bool write_tracks(struct spool *spool, track_list *tracks, const struct track_context *context,
		  unsigned workers, struct reel_error *err);
