/* Finds the binaries whose text a running process has moved to anonymous memory: libraries, and
 * programs that did so before the recording began (see process/program_text.h for the rest). The
 * other segments of such a binary are still mapped, and its headers say where its text belongs. */
#pragma once

#include "base/io_pool.h"
#include "format/encode.h"
#include "process/address_space.h"

/* Whether a new mapping, which has not been applied to `maps` yet, is worth a look. */
bool may_be_moved_text(const struct address_space *maps, const struct mmap_record *mmap);

/* Appends an MMAP2 of the file for each moved text that overlaps [start, end) in the sample id's
 * process. It appends nothing if the process is gone, or if a file is slow to open. */
void put_moved_text(struct buffer *out, struct io_pool *pool, const struct sample_id *sample_id,
		    uint64_t start, uint64_t end);
