/* Synthesizes the sideband records that would rebuild a process table. */
#pragma once

#include "format/encode.h"
#include "process/table.h"

/* Appends the kernel's maps and symbols, then for each living process its threads (FORK, COMM) and
 * its mappings (MMAP2, with each file's build_id). Every record ends with `sample_id`, but with its
 * own pid and tid. A jitdump's MMAP2 also keeps its own time. */
void process_table_replay(const struct process_table *table, const struct sample_id *sample_id,
			  struct buffer *out);
