#include "base/arena.h"

#include "base/system.h"

struct arena_chunk {
	struct arena_chunk *older;
	size_t size;
	uint8_t data[];
};

#define MIN_CHUNK KIB
#define MAX_CHUNK (256 * KIB)

static bool add_chunk(struct arena *arena, size_t needed)
{
	size_t usual = arena->newest ? MIN(arena->newest->size * 2, MAX_CHUNK) : MIN_CHUNK;
	size_t size = MAX(usual, needed);
	struct arena_chunk *chunk = calloc(1, sizeof *chunk + size);

	if (!chunk)
		return false;
	prefault(chunk->data, size);
	*chunk = (struct arena_chunk){ .older = arena->newest, .size = size };
	*arena = (struct arena){ .newest = chunk, .next = chunk->data, .left = size };
	return true;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	if (size > PTRDIFF_MAX / 2)
		return NULL;
	size = align_up(MAX(size, 1), 8);
	if (size > arena->left && !add_chunk(arena, size))
		return NULL;
	arena->next += size;
	arena->left -= size;
	return arena->next - size;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = size < SIZE_MAX ? arena_alloc(arena, size + 1) : NULL;

	return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text));
}

void arena_free(struct arena *arena)
{
	while (arena->newest) {
		struct arena_chunk *chunk = arena->newest;

		arena->newest = chunk->older;
		free(chunk);
	}
	*arena = (struct arena){ 0 };
}
