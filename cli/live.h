/* For `top`: a flight recorder that runs on a thread, and the profile of each slice of it. */
#pragma once

#include "analysis/profile_builder.h"
#include "capture/recorder.h"

struct live;

/* Both options must outlive it. */
struct live *live_start(struct record_options *record, const struct analysis_options *analysis,
			const struct profile_needs *needs, struct reel_error *err);
/* Stops the recorder, and fails if that or the reading did. */
bool live_finish(struct live *live, struct record_totals *totals, struct reel_error *err);

/* Moves the next slice's profile into an empty one. Returns false if there is none yet. Only a few
 * slices wait, and then the oldest is dropped. */
bool live_take(struct live *live, struct profile *profile);
/* That of the slice taken last. It is valid until the next live_take. */
struct symbol_cache *live_symbols(const struct live *live);
/* Whether the target has exited, or something has failed. A last slice may still wait. */
bool live_has_ended(const struct live *live);
/* Async-signal-safe. */
void live_request_dump(struct live *live);
