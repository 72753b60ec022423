/* Reads a ring without its stack copies, or else without the unused part of each. Copying a stack
 * costs more than unwinding it where it is. */
#pragma once

#include "capture/source/ring.h"
#include "capture/stage/live_unwind.h"
#include "capture/stage/record_layout.h"

/* Each drain thread has its own. */
struct ring_unwinder {
	struct live_context live;
	struct recent_regions recent;
	struct buffer scratch;
	uint64_t truncated_stacks; /* the caller takes these */
};

/* As ring_read(), but it may write less than it consumes. Returns the size written. Only the
 * samples that are unwound live are trimmed. */
size_t ring_read_trimmed(struct ring *ring, const struct record_layout *layout,
			 struct ring_unwinder *unwinder, uint8_t *to, size_t room);
