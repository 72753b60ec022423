/* Saying what a file is, when it is no recording. */
#pragma once

#include "base/error.h"

/* From the file's first bytes. Always false. */
bool fail_not_a_recording(const char *name, const uint8_t *head, size_t size,
			  struct reel_error *err);
