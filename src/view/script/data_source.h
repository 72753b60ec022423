/* Where a sampled memory access found its data. */
#pragma once

#include "base/buffer.h"

/* A perf_mem_data_src in hex and in perf's words: "|OP LOAD|LVL L2 hit|SNP None|...". */
void put_data_source(struct buffer *out, uint64_t source);
