/* An arena allocator: allocations never move and are freed together. A zeroed arena is empty. */
#pragma once

#include "base/common.h"

struct arena {
	struct arena_chunk *newest;
	uint8_t *next;
	size_t left;
};

/* These return NULL when out of memory. Results are aligned to 8 bytes. */
void *arena_alloc(struct arena *arena, size_t size); /* zeroed */
/* Adds a NUL after the copy, so this also makes C strings. */
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_strdup(struct arena *arena, const char *text);

void arena_free(struct arena *arena);
