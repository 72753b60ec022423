/* A short queue of spans, in which the compressed records that are whole frames are unpacked by
 * workers while they wait. It is only a shortcut: whatever is odd is left to the unpacker. */
#pragma once

#include "stream/read/framer.h"

struct lookahead;

/* It holds about `memory` bytes of output, or two frames if that is more. */
struct lookahead *lookahead_new(unsigned workers, size_t memory, struct reel_error *err);
/* Accepts NULL. */
void lookahead_free(struct lookahead *lookahead);

bool lookahead_has_room(const struct lookahead *lookahead);
/* Takes over the hold on the span's block. */
void lookahead_push(struct lookahead *lookahead, const struct record_span *span);
/* False if it is empty. *unpacked is the record's content for the caller to release, or NULL. */
bool lookahead_pop(struct lookahead *lookahead, struct record_span *span, struct block **unpacked);
