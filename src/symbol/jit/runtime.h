/* The runtimes that can publish their JIT code: how to recognize each, and what to advise. */
#pragma once

#include "base/common.h"

/* A process that maps several counts as the last: Python may only be the host of another. */
enum jit_runtime {
	RUNTIME_UNKNOWN,
	RUNTIME_PYTHON,
	RUNTIME_NODE,
	RUNTIME_DOTNET,
	RUNTIME_JAVA,
	RUNTIME_COUNT,
};

struct jit_runtime_info {
	const char *name;
	/* Clauses that say how to get its code named, and how to get its frames unwound. */
	const char *naming_remedy, *unwinding_remedy;
};

extern const struct jit_runtime_info jit_runtimes[RUNTIME_COUNT];

/* Returns the runtime whose engine is in the binary at this path. */
enum jit_runtime jit_runtime_of_path(const char *path);
