/* Recognizes the executable or library that holds a CPython interpreter, whatever its name. */
#pragma once

#include "capture/python/layouts.h"

struct code_span {
	uint64_t offset, size; /* in the file */
};

struct cpython {
	/* If its frames cannot be read: what it is, such as "CPython 3.15". Else empty. */
	char unsupported[40];
	/* The addresses are relative to where offset 0 would be in the mapping of its code. */
	struct python_process process;
	/* _PyEval_EvalFrameDefault, and the part that the compiler moved out of it as cold. */
	struct code_span eval, cold_eval;
};

/* Returns NULL for any other file, and when memory runs out. The file is untrusted. Release the
 * result with free(). */
struct cpython *cpython_identify(int fd);

static inline bool cpython_is_in_eval(const struct cpython *cpython, uint64_t offset)
{
	return offset - cpython->eval.offset < cpython->eval.size ||
	       offset - cpython->cold_eval.offset < cpython->cold_eval.size;
}
