/* Decay for a live profile. */
#pragma once

#include "profile/profile.h"

/* Adds seven of every eight samples of `from`, and only the code and labels that those need.
 * Lowering each weight instead would keep every stack that was ever seen. The seed must differ each
 * time. False when memory runs out. */
bool profile_add_thinned(struct profile *into, const struct profile *from, uint64_t seed);
