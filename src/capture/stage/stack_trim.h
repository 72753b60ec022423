/* Reads a ring without the unused part of each stack copy. Most stacks fill a small part of the
 * copy that live unwinding asks for, and copying the rest would cost more than unwinding them. */
#pragma once

#include "capture/source/ring.h"
#include "capture/stage/record_layout.h"

/* As ring_read(), but it may write less than it consumes. Returns the size written. Only the
 * samples that are unwound live are trimmed. */
size_t ring_read_trimmed(struct ring *ring, const struct record_layout *layout, uint8_t *to,
			 size_t room);
