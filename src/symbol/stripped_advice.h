/* Counts the samples that stripped binaries leave without a name, to advise on those that matter.
 * Thread-safe. */
#pragma once

#include "symbol/binary.h"

/* Adds samples that have a frame with no symbol in this binary, unless it is not stripped. */
void binary_count_unnamed(struct binary *binary, uint64_t samples);
/* Names each binary with a fair share of all the samples, and says how to get its symbols. */
void symbol_cache_warn_of_stripped(struct symbol_cache *cache, uint64_t all_samples);
