/* The recent past of a flight recorder: packed parcels in memory, oldest first. */
#pragma once

#include "capture/sink/rotation_state.h"

struct flight_chunk {
	atomic_uint refcount;
	struct flight_chunk *newer;
	uint64_t arrival_ns;
	struct record_chunk chunk; /* its buffers lie behind this struct */
};

typedef ARRAY(struct flight_chunk *) flight_chunk_list;

/* Set the limits and the heritage, which takes what is trimmed, and leave the rest zero. */
struct flight_buffer {
	uint64_t max_ns, max_bytes;
	struct rotation_state *rotation_state;
	struct flight_chunk *oldest, *newest;
	uint64_t bytes;
	uint64_t capped_ns; /* the span that was left when the byte limit last cut it short, or 0 */
};

bool flight_buffer_add(struct flight_buffer *flight_buffer, const struct record_chunk *chunk,
		       struct reel_error *err);
bool flight_buffer_trim(struct flight_buffer *flight_buffer, struct reel_error *err);
bool flight_buffer_clear(struct flight_buffer *flight_buffer, struct reel_error *err);
/* Lists every parcel, held for another thread to read and release. */
bool flight_buffer_get_chunks(const struct flight_buffer *flight_buffer, flight_chunk_list *list,
			      struct reel_error *err);
void flight_chunk_list_put(flight_chunk_list *list);
void flight_buffer_free(struct flight_buffer *flight_buffer);
