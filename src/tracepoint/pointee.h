/* The kernel's %p extensions that print the bytes pointed to: network addresses, UUIDs, hex dumps
 * and bitmaps. */
#pragma once

#include "tracepoint/field.h"

/* The extension is what follows %p, such as "I6c". */
bool shows_pointee(const char *extension);
/* `width` is the conversion's field width, or 0. Missing bytes read as zeros. */
void put_pointee(struct buffer *b, const char *extension, struct field_bytes bytes, size_t width,
		 struct kernel_abi abi);
