/* The parts of a pclntab, for the two files that load and search it. */
#pragma once

#include "symbol/go/pclntab.h"

/* Each is the first release with its layout. */
enum go_version { GO_1_2, GO_1_16, GO_1_18, GO_1_20 };

struct pclntab {
	enum go_version version;
	uint8_t quantum; /* the size of the shortest instruction */
	bool is_64;
	uint64_t function_count;
	uint64_t text; /* from 1.18, entries are offsets from here */
	/* Each of these reaches to the end of `bytes`, which a NUL follows. */
	struct cursor names, units, files, programs, index, functions;
	struct buffer bytes;

	uint64_t funcdata_base; /* the symbol go:func.*; from 1.18, funcdata are offsets from it */
	uint64_t trees_address;
	struct buffer trees; /* of inlined calls; empty if they were not found */
};

/* A record of the table. A program is an offset in `programs`, or 0 for none. */
struct go_function {
	uint64_t start, end;
	uint32_t name, unit;
	uint32_t frame_sizes, files, lines, inlined_calls; /* programs */
	uint8_t flags;
	bool has_tree;
	uint64_t tree; /* its address, less funcdata_base */
};

/* One entry of a function's inline tree. */
struct go_inlined_call {
	uint32_t name;
	uint32_t call_offset; /* in the function, of an instruction at the call's own line */
};

enum { MAX_INLINED_CALL_SIZE = 20 };

bool pclntab_function_at(const struct pclntab *table, uint64_t index, struct go_function *function);
struct go_inlined_call pclntab_take_inlined_call(const struct pclntab *table, struct cursor *tree);

/* The rest of the bytes, from this offset. */
static inline struct cursor go_bytes_from(struct cursor bytes, uint64_t offset)
{
	take_bytes(&bytes, offset);
	return bytes.failed ? (struct cursor){ .failed = true }
			    : take_part(&bytes, cursor_left(&bytes));
}
