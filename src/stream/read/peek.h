/* A look at a file's header that costs a few microseconds, to skip files by the thousand. */
#pragma once

#include "base/wall_span.h"

/* Returns the wall time of the samples, if this is one of our sealed files, in this machine's byte
 * order, and no later file of its series can need it. Otherwise the extent is empty, and only a
 * reader can tell. */
struct wall_extent peek_wall_extent(const char *path);
