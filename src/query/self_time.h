/* Moves self time from a stack's leaf to a frame that says more. */
#pragma once

#include "profile/profile.h"

/* A blocked wait's goes to the place that waited, and not to the scheduler: the innermost function
 * outside the kernel and the C library. That needs the label `state`. With `in_python`, any stack's
 * goes to its innermost Python function, if it has one. */
void profile_place_self_time(struct profile *profile, bool in_python);
