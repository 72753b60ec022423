/* A perf_event mmap ring buffer. */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"

struct ring {
	int fd, cpu;
	struct perf_event_mmap_page *header;
	const uint8_t *data;
	uint64_t size;	    /* a power of two */
	uint64_t tail;	    /* the read position; in a backward ring, the head at the last dump */
	uint64_t pass_head; /* the head when the current pass began */
	uint64_t last_head, last_room; /* the newest head that was read, and the room behind it */
	bool is_backward;
	/* The thread whose descendants write READ records here. Before Linux 5.13, two that exit at
	 * once can race to write those, and then the head is not to be trusted. */
	int32_t counted_tid; /* or 0 */
	bool was_full;	     /* the ring has been too full for a maximum-size record */
};

/* Takes ownership of the fd, even on failure. Sets errno. */
bool ring_map(struct ring *ring, int fd, uint64_t size, bool is_backward);
/* Accepts a ring whose fd is -1. */
void ring_close(struct ring *ring);

static inline uint64_t ring_head(const struct ring *ring)
{
	return __atomic_load_n(&ring->header->data_head, __ATOMIC_ACQUIRE);
}

/* Returns whether the records written before the head was at `position` are read or overwritten. */
bool ring_has_passed(const struct ring *ring, uint64_t position);

/* Copies bytes that may wrap around the ring's end. */
void ring_copy(const struct ring *ring, uint64_t position, size_t size, uint8_t *to);
/* Returns the oldest bytes to the kernel. */
void ring_consume(struct ring *ring, size_t size);
/* Consumes complete records up to pass_head, and returns their size. `room` must be at least
 * RECORD_MAX_SIZE, or enough for all of them. */
size_t ring_read(struct ring *ring, uint8_t *to, size_t room);
/* Consumes all records in the ring. Returns the most that it can have held since the last call,
 * which includes what arrived while the caller was stalled in here. */
uint64_t ring_read_all(struct ring *ring, struct buffer *into);
/* Copies, oldest first, the surviving records written to a backward ring since the last call. */
void ring_read_backward(struct ring *ring, struct buffer *into);
