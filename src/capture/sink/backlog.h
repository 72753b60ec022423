/* The recent past of a flight recorder: packed parcels in memory, oldest first. */
#pragma once

#include "capture/sink/heritage.h"

struct held_parcel {
	atomic_uint refcount;
	struct held_parcel *newer;
	uint64_t arrival_ns;
	struct parcel parcel; /* its buffers lie behind this struct */
};

typedef ARRAY(struct held_parcel *) held_list;

/* Set the limits and the heritage, which takes what is trimmed, and leave the rest zero. */
struct backlog {
	uint64_t max_ns, max_bytes;
	struct heritage *heritage;
	struct held_parcel *oldest, *newest;
	uint64_t bytes;
	uint64_t capped_ns; /* the span that was left when the byte limit last cut it short, or 0 */
};

bool backlog_add(struct backlog *backlog, const struct parcel *parcel, struct reel_error *err);
bool backlog_trim(struct backlog *backlog, struct reel_error *err);
bool backlog_clear(struct backlog *backlog, struct reel_error *err);
/* Lists every parcel, held for another thread to read and release. */
bool backlog_share(const struct backlog *backlog, held_list *list, struct reel_error *err);
void held_list_release(held_list *list);
void backlog_free(struct backlog *backlog);
