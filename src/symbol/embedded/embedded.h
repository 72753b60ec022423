/* The symbol table that `inject --symbols` embeds in a recording. One registry writes down the
 * result of each lookup. Another, on a machine with none of the binaries, reads those results and
 * returns them for the same lookups. Thread-safe. */
#pragma once

#include "base/buffer.h"
#include "symbol/binary.h"

enum { EMBEDDED_SYMTAB_VERSION = 1 };

/* See binary_returns_by_link() in unwind/unwind.h. Its result is stored with each symbol. */
typedef bool returns_by_link_test(struct binary *binary, uint64_t offset);

/* Starts writing down results. Call it before the first lookup. */
bool embedded_writer_start(struct binaries *binaries, returns_by_link_test *returns_by_link,
			   struct reel_error *err);
/* Moves the oldest page, which fits in a record, to the end of the buffer. Returns false if there
 * is none. If the writer ran out of memory, the buffer is marked failed. */
bool binaries_take_embedded_page(struct binaries *binaries, struct buffer *into);

/* A registry must get one input's pages in order, and all of them before another input's, so
 * inputs that are read at once need a registry each. Registries are cheap. Zeros may follow a page.
 * A corrupt page fails with REEL_CORRUPT. */
bool binaries_read_embedded_page(struct binaries *binaries, struct cursor page,
				 struct reel_error *err);
/* Gives the stored result of binary_returns_by_link(). Returns false if there is none. */
bool embedded_returns_by_link(struct binary *binary, uint64_t offset, bool *returns_by_link);
