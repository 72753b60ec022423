#include "capture/source/ring.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include "format/record.h"

bool ring_map(struct ring *ring, int fd, uint64_t size, bool is_backward)
{
	assert(__builtin_popcountll(size) == 1);
	size_t page = sysconf(_SC_PAGESIZE);
	/* Mapping the ring read-only selects overwrite mode. */
	uint8_t *pages = mmap(NULL, page + size, PROT_READ | (is_backward ? 0 : PROT_WRITE),
			      MAP_SHARED, fd, 0);

	ring->fd = fd;
	if (pages == MAP_FAILED)
		return false;
	ring->header = (struct perf_event_mmap_page *)pages;
	ring->data = pages + page;
	ring->size = ring->last_room = size;
	ring->is_backward = is_backward;
	ring->was_full = size <= RECORD_MAX_SIZE;
	return true;
}

void ring_close(struct ring *ring)
{
	if (ring->header)
		munmap(ring->header, ring->data + ring->size - (const uint8_t *)ring->header);
	ring->header = NULL;
	close_fd(&ring->fd);
}

bool ring_has_passed(const struct ring *ring, uint64_t position)
{
	if (!ring->is_backward)
		return ring->tail >= position;
	return (int64_t)(position - ring->tail) >= 0 || position - ring_head(ring) >= ring->size;
}

void ring_copy(const struct ring *ring, uint64_t position, size_t size, uint8_t *to)
{
	size_t start = position & (ring->size - 1), before_end = MIN(size, ring->size - start);

	memcpy(to, ring->data + start, before_end);
	memcpy(to + before_end, ring->data, size - before_end);
}

/* Records are aligned to 8 bytes, so a header never straddles the end. */
static size_t record_size_at(const struct ring *ring, uint64_t position)
{
	return record_at(ring->data + (position & (ring->size - 1))).size;
}

/* Returns the size of the complete records that fit in `room` bytes from `position`. */
static size_t whole_records(const struct ring *ring, uint64_t position, size_t room)
{
	size_t size = 0, next;

	while (size < room && (next = record_size_at(ring, position + size)) && size + next <= room)
		size += next;
	return size;
}

void ring_consume(struct ring *ring, size_t size)
{
	uint64_t head = ring_head(ring);

	if (head != ring->last_head)
		ring->last_room = ring->size - (head - ring->tail);
	ring->last_head = head;
	ring->was_full |= ring->last_room < RECORD_MAX_SIZE;
	ring->tail += size;
	__atomic_store_n(&ring->header->data_tail, ring->tail, __ATOMIC_RELEASE);
}

size_t ring_read(struct ring *ring, uint8_t *to, size_t room)
{
	size_t size = ring->pass_head - ring->tail;

	if (size > room || ring->counted_tid)
		size = whole_records(ring, ring->tail, MIN(size, room));
	ring_copy(ring, ring->tail, size, to);
	ring_consume(ring, size);
	return size;
}

uint64_t ring_read_all(struct ring *ring, struct buffer *into)
{
	uint64_t start = ring->tail;

	ring->pass_head = ring_head(ring);
	size_t size = ring->pass_head - start;
	uint8_t *to = size ? buffer_extend(into, size) : NULL;

	if (to)
		ring_read(ring, to, size);
	return ring_head(ring) - start;
}

/* The newest record is at the head, and older ones follow it. */
void ring_read_backward(struct ring *ring, struct buffer *into)
{
	ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1);
	uint64_t head = ring_head(ring);
	/* A record begun just before the pause may still be overwriting the oldest data. */
	size_t intact = ring->size - MIN(ring->size / 8, (size_t)RECORD_MAX_SIZE + 1);
	size_t size = whole_records(ring, head, MIN(ring->tail - head, intact));
	uint8_t *to = buffer_extend(into, size);

	for (size_t done = 0, next; to && done < size; done += next) {
		next = record_size_at(ring, head + done);
		if (next < RECORD_HEADER_SIZE || next > size - done) {
			/* This record was overwritten, so keep only the newer ones. */
			memmove(to, to + size - done, done);
			into->size -= size - done;
			break;
		}
		ring_copy(ring, head + done, next, to + size - done - next);
	}
	ring->tail = head;
	ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 0);
}
