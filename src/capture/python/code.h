/* A code object of CPython, as the BPF program described it. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

/* The bytecode from here on belongs to this line, or to none if it is 0. */
struct line_run {
	uint32_t offset, line;
};

struct python_code {
	uint64_t id;
	uint32_t first_line;
	struct buffer path; /* of its function's mapping; see format/python_frames.h */
	ARRAY(struct line_run) lines;
};

/* Decodes a python_code_message, whose contents are untrusted. It returns false if that is cut
 * short, or memory runs out. Free the code even then. */
bool python_code_decode(struct python_code *code, struct cursor message);
/* An instruction that has no line gets the function's first. */
uint32_t python_code_line(const struct python_code *code, int32_t offset);
void python_code_free(struct python_code *code);
