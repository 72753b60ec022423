/* The GNU build-id, which identifies one build of a binary. */
#pragma once

#include "base/common.h"

enum { BUILD_ID_MAX_SIZE = 20 };

struct build_id {
	uint8_t size;			  /* 0: unknown */
	uint8_t bytes[BUILD_ID_MAX_SIZE]; /* zero past size */
};

/* Old recordings pad every id to 20 bytes with zeros, so sizes are not compared. */
static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

/* A binary with no build-id is known by a content id instead: this prefix, a hash and its size (see
 * symbol/content_id.h). No other tool can check one, so it is never shown as a build-id. */
#define CONTENT_ID_PREFIX "REEL"

static inline bool is_content_id(const struct build_id *id)
{
	return id->size == BUILD_ID_MAX_SIZE && memcmp(id->bytes, CONTENT_ID_PREFIX, 4) == 0;
}

static inline bool is_gnu_build_id(const struct build_id *id)
{
	return id->size && !is_content_id(id);
}

struct build_id_text {
	char text[2 * BUILD_ID_MAX_SIZE + 1];
};

static inline struct build_id_text describe_build_id(const struct build_id *id)
{
	struct build_id_text hex = { 0 };

	for (size_t i = 0; i < 2 * (size_t)id->size; i++)
		hex.text[i] = "0123456789abcdef"[(id->bytes[i / 2] >> (i % 2 ? 0 : 4)) & 15];
	return hex;
}
