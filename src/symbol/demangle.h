/* C++ and Rust names as people write them, without parameters or hashes. */
#pragma once

#include "base/buffer.h"

/* Adds the demangled name, or the name as it is if it is not mangled. */
void put_demangled(struct buffer *b, const char *name, size_t size);
