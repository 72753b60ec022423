/* Formats a sequence of binary fields directly from a file's bytes. */
#pragma once

#include "base/buffer.h"

/* Appends the pattern. A % and a letter consume the next field and print it:
 *
 *   h u U  unsigned, of 2, 4 and 8 bytes      s  string, up to a NUL or the end
 *   d D    signed, of 4 and 8 bytes           t  length-prefixed feature string
 *   X      hex, of 8 bytes                    _  skips 4 bytes */
void put_fields(struct buffer *b, const char *pattern, struct cursor *c);
