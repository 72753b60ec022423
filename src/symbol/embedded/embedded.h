/* Names that travel in a recording. One registry keeps a journal of the answers that it gives, and
 * another, on a machine with none of the binaries, gives the same answers from that journal. */
#pragma once

#include "base/buffer.h"
#include "symbol/binary.h"

enum { EMBEDDED_SYMTAB_VERSION = 1 };

/* Call it before the first lookup. */
bool binaries_start_embedding(struct binaries *binaries, struct reel_error *err);
/* Moves the oldest page, which fits a record, to the end of the buffer; false if there is none.
 * A journal that ran out of memory fails the buffer. */
bool binaries_take_embedded_page(struct binaries *binaries, struct buffer *into);

/* Pages must come in order. Zeros may follow one. A damaged one is REEL_CORRUPT. */
bool binaries_read_embedded_page(struct binaries *binaries, struct cursor page,
				 struct reel_error *err);
