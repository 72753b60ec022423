/* Demangles C++ and Rust names, without parameters or hashes. */
#pragma once

#include "base/buffer.h"

/* Appends the demangled name, or the name itself if it is not mangled. */
void put_demangled(struct buffer *b, const char *name, size_t size);
