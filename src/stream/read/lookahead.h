/* A short queue of spans. While they wait, workers decompress the records that are complete zstd
 * frames. This is only an optimization: record_decompressor handles everything else. */
#pragma once

#include "stream/read/framer.h"

struct lookahead;

/* The queue holds about `memory` bytes of output, or two frames if that is more. */
struct lookahead *lookahead_new(unsigned workers, size_t memory, struct reel_error *err);
/* Accepts NULL. */
void lookahead_free(struct lookahead *lookahead);

bool lookahead_has_room(const struct lookahead *lookahead);
/* Takes over the reference to the span's block. */
void lookahead_push(struct lookahead *lookahead, const struct record_span *span);
/* Returns false if the queue is empty. *content is the decompressed record, or NULL. The caller
 * owns the reference. */
bool lookahead_pop(struct lookahead *lookahead, struct record_span *span, struct block **content);
