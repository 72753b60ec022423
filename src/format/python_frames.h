/* How a recording holds Python frames. Each function gets a range of addresses that no process can
 * have, and an MMAP2 of that range whose path is "py::NAME:FILE:FIRST_LINE". A frame is the address
 * in a callchain that lies its line number into the range.
 *
 * So whatever keeps mappings also keeps the names: a fork, rotation, `inject`, and stock perf. */
#pragma once

#include "base/buffer.h"

#define PYTHON_FIRST_ADDRESS UINT64_C(0x7079000000000000) /* "py" */
#define PYTHON_FUNCTION_SIZE (UINT32_C(1) << 24)

static inline bool is_python_address(uint64_t address)
{
	return address >> 48 == PYTHON_FIRST_ADDRESS >> 48;
}

struct python_function {
	const char *name, *file;
	uint32_t first_line;
};

/* A colon in the name, which only generated code has, becomes a dot. */
void put_python_function_path(struct buffer *b, const struct python_function *function);
/* The strings go in `storage`. Returns false for any other path, or if the storage fails. */
bool python_function_of_path(const char *path, struct buffer *storage,
			     struct python_function *function);
