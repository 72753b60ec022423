/* Unwind rules for Go code, from its pclntab. Thread-safe. */
#pragma once

#include "unwind/cfi.h"

/* Returns false if the offset is not in Go code. Ask this first: the .debug_frame of a Go program
 * does not know that the runtime switches stacks. */
bool go_rule_at_offset(struct object_file *file, uint64_t offset, struct frame_rule *rule);
