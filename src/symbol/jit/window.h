/* A sliding read window, because a JIT file may be gigabytes long, mostly machine code. */
#pragma once

#include <unistd.h>

#include "base/cursor.h"

enum { WINDOW_SIZE = MIB };

struct file_window {
	int fd;
	uint64_t start;
	size_t size;
	bool has_end;
	uint8_t bytes[];
};

/* Returns NULL if the fd is -1, or memory ran out. Release it with free(). */
static inline struct file_window *window_new(int fd)
{
	struct file_window *window = fd < 0 ? NULL : malloc(sizeof *window + WINDOW_SIZE);

	if (window)
		*window = (struct file_window){ .fd = fd };
	return window;
}

/* Returns `size` bytes, or fewer at the file's end or beyond WINDOW_SIZE. They last until the next
 * call. Offsets must not decrease. */
static inline struct cursor window_at(struct file_window *window, uint64_t offset, size_t size)
{
	if (!window->has_end && offset + size > window->start + window->size) {
		ssize_t got =
			TEMP_FAILURE_RETRY(pread(window->fd, window->bytes, WINDOW_SIZE, offset));

		window->start = offset;
		window->size = MAX(got, 0);
		window->has_end = got < WINDOW_SIZE;
	}
	size_t at = MIN(offset - window->start, window->size);
	return cursor_over(window->bytes + at, MIN(window->size - at, size), false);
}
