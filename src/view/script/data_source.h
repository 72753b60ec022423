/* Formats PERF_SAMPLE_DATA_SRC, which says where a sampled memory access found its data. */
#pragma once

#include "base/buffer.h"

/* Appends a perf_mem_data_src in hex, then decoded as by perf: "|OP LOAD|LVL L2 hit|SNP
 * None|...". */
void put_data_source(struct buffer *out, uint64_t source);
