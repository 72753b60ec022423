/* Says how to get the symbols of a stripped binary on this machine. */
#pragma once

#include "base/buffer.h"
#include "base/build_id.h"

/* Appends a clause such as "install redis-tools-dbgsym". Returns false, and appends nothing, if no
 * installed package is known to own the file at this path. */
bool put_debug_package_advice(struct buffer *b, const char *path, const struct build_id *id);
