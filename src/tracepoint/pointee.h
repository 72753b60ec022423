/* The kernel's %p extensions that show the bytes pointed to: addresses, UUIDs, dumps, bitmaps. */
#pragma once

#include "tracepoint/field.h"

/* The extension is what follows %p, such as "I6c". */
bool shows_pointee(const char *extension);
/* The width is the conversion's, or 0. Missing bytes count as zeros. */
void put_pointee(struct buffer *b, const char *extension, struct field_bytes bytes, size_t width,
		 struct kernel_abi abi);
