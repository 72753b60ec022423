/* Undoes gzip, xz or zstd applied to a whole file. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

struct wrapper;

/* "gzip", "xz" or "zstd" if a file that starts so is compressed, else NULL. */
const char *wrapper_name(const uint8_t *head, size_t size);
struct wrapper *wrapper_new(const uint8_t *head, size_t size, struct reel_error *err);
void wrapper_free(struct wrapper *wrapper);

/* Takes from `in`, and sets *size from the room at `out` to what it put there, even on failure. */
bool wrapper_decode(struct wrapper *wrapper, struct cursor *in, uint8_t *out, size_t *size,
		    struct reel_error *err);
/* Whether the input may end here. */
bool wrapper_is_whole(const struct wrapper *wrapper);
