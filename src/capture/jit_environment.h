/* The environment of a command that is run with `record --jit`. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"

struct jit_environment {
	ARRAY(char *) entries; /* as for execve() */
	struct arena strings;
};

/* Copies ours, and adds what makes each runtime publish its code. Settings of the user's own take
 * precedence. The environment must be zeroed; free it even after a failure. */
bool jit_environment_make(struct jit_environment *environment, const struct notices *notices,
			  struct reel_error *err);
void jit_environment_free(struct jit_environment *environment);
