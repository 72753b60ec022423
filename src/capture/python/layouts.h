/* Where each version of CPython keeps what a walk of its frames reads. */
#pragma once

#include "base/cursor.h"
#include "capture/python/abi.h"

enum { PYTHON_OLDEST_MINOR = 8, PYTHON_NEWEST_MINOR = 14 };

/* From 3.13, _PyRuntime starts with a table of offsets for debuggers. These are the positions in it
 * of the offsets that lie deep in large structs, and so move between patch releases. */
struct python_debug_offsets {
	uint16_t runtime_interpreters, interpreter_next, interpreter_threads;
};

enum { PYTHON_DEBUG_OFFSETS_SIZE = 256 };

struct python_version {
	struct python_layout layout;
	struct python_debug_offsets debug;
};

/* Returns NULL if 3.MINOR is not supported. */
const struct python_version *python_version_find(unsigned minor);
/* Gives the layout of one build, whose _PyRuntime starts with these untrusted bytes. */
bool python_layout_of_build(const struct python_version *version, struct cursor runtime,
			    struct python_layout *layout);
