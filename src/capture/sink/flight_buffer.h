/* The flight recorder's in-memory buffer: a reference-counted list of chunks, oldest first. */
#pragma once

#include "capture/sink/rotation_state.h"

struct flight_chunk {
	atomic_uint refcount;
	struct flight_chunk *newer;
	uint64_t arrival_ns;
	struct record_chunk chunk; /* its buffers follow this struct in the same allocation */
};

typedef ARRAY(struct flight_chunk *) flight_chunk_list;

/* The caller sets the limits and rotation_state, which receives evicted chunks, and zeroes the
 * rest. */
struct flight_buffer {
	uint64_t max_ns, max_bytes;
	struct rotation_state *rotation_state;
	struct flight_chunk *oldest, *newest;
	uint64_t bytes;
	/* The time span that remained when max_bytes last forced an eviction, or 0. */
	uint64_t capped_ns;
};

bool flight_buffer_add(struct flight_buffer *flight_buffer, const struct record_chunk *chunk,
		       struct reel_error *err);
bool flight_buffer_trim(struct flight_buffer *flight_buffer, struct reel_error *err);
bool flight_buffer_clear(struct flight_buffer *flight_buffer, struct reel_error *err);
/* Drops the oldest chunk, which the caller has written and applied to the rotation state. */
void flight_buffer_drop_oldest(struct flight_buffer *flight_buffer);
/* Takes a reference to every chunk, for another thread to read and put. */
bool flight_buffer_get_chunks(const struct flight_buffer *flight_buffer, flight_chunk_list *list,
			      struct reel_error *err);
void flight_chunk_list_put(flight_chunk_list *list);
void flight_buffer_free(struct flight_buffer *flight_buffer);
