/* Opens the very file that a process has mapped, although its path may lead to another by now. */
#pragma once

#include "format/sideband.h"

/* Returns an fd and sets *id, which is empty if the file has no build-id, or returns -1. */
int open_mapped_file(const struct mmap_record *mmap, struct build_id *id);
