/* The functions of a stretch of one JIT map or jitdump, indexed by address and time; zeroed means
 * empty. */
#pragma once

#include "base/arena.h"
#include "base/intern.h"
#include "symbol/binary.h"
#include "symbol/jit/jitdump.h"

/* It applies up to the next one's offset. */
struct jit_line {
	const char *file;
	uint32_t offset, line;
};

/* What a jitdump says of a function besides its name and place. */
struct jit_details {
	struct jit_cfi cfi;
	size_t line_count;
	struct jit_line lines[];
};

struct jit_function {
	struct symbol symbol;
	uint64_t time;			   /* when it was loaded or moved here */
	size_t number;			   /* its position in the file */
	uint64_t file_offset;		   /* of its machine code; 0 in a map */
	const struct jit_details *details; /* or NULL */
};

struct jit_code {
	const struct jit_code *older; /* the stretch before this one, or NULL */
	struct jitdump_position end;  /* of a map, only the offset */
	/* What the offsets of lines exceed the true ones by; see formats.c. */
	uint32_t line_bias;
	bool has_lines;

	ARRAY(struct jit_function) functions;
	struct arena storage;
	struct intern files;
	ARRAY(struct fde_table *) tables;
	/* The index: a segment tree over the gaps between neighbouring bounds. Node n lists, in
	 * time order, the functions members[firsts[n]] to members[firsts[n + 1] - 1]. */
	ARRAY(uint64_t) bounds;
	ARRAY(size_t) firsts;
	ARRAY(uint32_t) members;
};

/* What the function points to must belong to this stretch or an older one. */
bool jit_code_add(struct jit_code *code, struct jit_function function);
/* Call this once, between the last addition and the first search. */
void jit_code_index(struct jit_code *code);
/* Neither format records unloading, so this finds the last function put at the address by then,
 * in this stretch or an older one. Accepts NULL, and returns it if there is none. */
const struct jit_function *jit_code_find(const struct jit_code *code, uint64_t address,
					 uint64_t time);
/* Returns the line of an address in the function, or NULL. `code` is the newest stretch. */
const struct jit_line *jit_code_line(const struct jit_code *code,
				     const struct jit_function *function, uint64_t address);
/* Leaves the older stretches alone. */
void jit_code_free(struct jit_code *code);

/* Both read from where `older` ends to the end of the file. They keep what precedes a bad entry,
 * because a runtime may be killed while writing one. */
void read_jit_map(struct jit_code *code, int fd);
void read_jitdump(struct jit_code *code, int fd);
