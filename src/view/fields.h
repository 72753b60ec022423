/* Showing a row of fields straight from a file's bytes. */
#pragma once

#include "base/buffer.h"

/* Puts the pattern, in which a % and a letter takes the next field:
 *
 *   h u U  unsigned, of 2, 4 and 8 bytes      s  text, to a NUL or to the end
 *   d D    signed, of 4 and 8 bytes           t  text of a feature, after its length
 *   X      hex, of 8 bytes                    _  4 bytes to skip
 */
void put_fields(struct buffer *b, const char *pattern, struct cursor *c);

/* A name from a file, made fit for a terminal. */
static inline void put_name(struct buffer *b, const char *name)
{
	put_printable(b, name, strlen(name));
}
