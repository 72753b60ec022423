/* One of the kernel's ring buffers. */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"

struct ring {
	int fd, cpu;
	struct perf_event_mmap_page *header;
	const uint8_t *data;
	uint64_t size;	    /* a power of two */
	uint64_t tail;	    /* read up to here; in a backward ring, the head at the last dump */
	uint64_t pass_head; /* the head, when the present pass began */
	bool was_full;	    /* at some time, a record may have found no room */
};

/* Takes the descriptor, even on failure. Sets errno. */
bool ring_map(struct ring *ring, int fd, uint64_t size, bool is_backward);
/* Accepts a ring whose fd is -1. */
void ring_close(struct ring *ring);

static inline uint64_t ring_head(const struct ring *ring)
{
	return __atomic_load_n(&ring->header->data_head, __ATOMIC_ACQUIRE);
}

/* Moves whole records, up to the goal, and gives their size. The room must fit any one record. */
size_t ring_read(struct ring *ring, uint8_t *to, size_t room);
/* Moves all that the ring holds. */
void ring_read_all(struct ring *ring, struct buffer *into);
/* Copies, oldest first, what a backward ring has gained since the last call and still holds. */
void ring_read_backward(struct ring *ring, struct buffer *into);
