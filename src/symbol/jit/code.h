/* The functions of one JIT map or jitdump, indexed by address and time; zeroed means empty. */
#pragma once

#include "base/arena.h"
#include "symbol/binary.h"

struct jit_function {
	struct symbol symbol;
	uint64_t time; /* when it was loaded or moved here */
	size_t number; /* its position in the file */
};

struct jit_code {
	ARRAY(struct jit_function) functions;
	struct arena names;
	uint64_t created; /* when a jitdump was created, on the runtime's clock */
	/* The index: a segment tree over the gaps between neighbouring bounds. Node n lists, in
	 * time order, the functions members[firsts[n]] to members[firsts[n + 1] - 1]. */
	ARRAY(uint64_t) bounds;
	ARRAY(size_t) firsts;
	ARRAY(uint32_t) members;
};

/* The name must be allocated from code->names. */
bool jit_code_add(struct jit_code *code, struct symbol symbol, uint64_t time);
/* Call this once, between the last addition and the first search. */
void jit_code_index(struct jit_code *code);
/* Neither format records unloading, so this finds the last function put at the address by then. */
bool jit_code_find(const struct jit_code *code, uint64_t address, uint64_t time,
		   struct symbol *symbol);
void jit_code_free(struct jit_code *code);

/* Both parsers keep what precedes a bad entry, because a runtime may be killed while writing
 * one. */
void read_jit_map(struct jit_code *code, int fd);
/* The times stay on the runtime's clock. */
void read_jitdump(struct jit_code *code, int fd);
