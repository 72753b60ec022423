/* Streaming decompression of gzip, xz and zstd. The format is recognized by its magic number. */
#pragma once

#include "base/buffer.h"

/* The largest window that a decoder accepts: what zstd's highest level needs, and twice xz's. */
enum { MAX_WINDOW_LOG = 27 };

/* Returns "gzip", "xz" or "zstd" if data that starts with these bytes is compressed, else NULL. */
const char *compression_name(const uint8_t *head, size_t size);

/* Not thread-safe. Concatenated streams, with or without zero padding, are decoded as one. */
struct decompressor;

/* Fails with REEL_CORRUPT if compression_name() does not recognize the head. */
struct decompressor *decompressor_new(const uint8_t *head, size_t size, struct reel_error *err);
/* Accepts NULL. */
void decompressor_free(struct decompressor *decompressor);

/* Consumes input and writes at most *size bytes to `out`. Sets *size to the number written, even
 * on failure. */
bool decompressor_run(struct decompressor *decompressor, struct cursor *in, uint8_t *out,
		      size_t *size, struct reel_error *err);
/* Whether the last stream is complete, so that the input may end here. */
bool decompressor_at_end(const struct decompressor *decompressor);

/* Appends all of the decompressed input to the buffer. Fails with REEL_CORRUPT if the input is
 * invalid or truncated, and with REEL_UNSUPPORTED if it expands to more than `max_size` bytes. */
bool decompress_all(struct cursor in, size_t max_size, struct buffer *into, struct reel_error *err);
