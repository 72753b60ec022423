/* Identifies a file that is not a recording by its magic, for the error message. */
#pragma once

#include "base/error.h"

/* `head` is the file's first bytes. Always returns false. */
bool fail_not_a_recording(const char *name, const uint8_t *head, size_t size,
			  struct reel_error *err);
