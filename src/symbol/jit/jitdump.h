/* Parses a jitdump, which may still be growing. Its times stay on the runtime's clock. */
#pragma once

#include "symbol/elf/fde_table.h"

/* How far a dump has been read, and what its header said. Zeroed means its start. */
struct jitdump_position {
	uint64_t offset;
	uint64_t created;
	uint16_t machine; /* EM_* */
	bool swap, is_64, is_timed, has_seen_code;
};

/* A JIT_CODE_LOAD with the records that describe it, or a JIT_CODE_MOVE. */
struct jitdump_code {
	uint64_t time; /* 0 if the dump counts cycles */
	uint64_t start, size, index;
	const char *name;     /* NULL for a move */
	uint64_t file_offset; /* of a load's machine code */
	uint64_t old_start;   /* of a move */
	struct cursor lines;  /* the entries of its JIT_CODE_DEBUG_INFO */
	struct cursor unwind; /* the body of its JIT_CODE_UNWINDING_INFO */
	bool is_64;
};

/* What `code` points to lasts only for the call. Returning false stops the reading. */
typedef bool jitdump_visitor(void *context, const struct jitdump_code *code);

/* Reads on from the position, through about `max_bytes`. It stops before a record that is
 * incomplete, because the runtime may be writing it, or may have been killed while it did. */
void jitdump_read(struct jitdump_position *position, int fd, uint64_t max_bytes,
		  jitdump_visitor *visit, void *context);

/* Converts a time of a recording to the runtime's clock. A runtime maps its dump as it creates it,
 * so that moment is known on both clocks. `announced` is its time in the recording, and is 0 if it
 * is unknown or the clocks are the same. */
static inline uint64_t jitdump_time(uint64_t created, uint64_t announced, uint64_t time)
{
	if (!announced || time == UINT64_MAX)
		return time;
	return created + MIN(time - MIN(announced, time), UINT64_MAX - created);
}

/* The CFI of one function. A move keeps it, so it is searched by offset in the function. */
struct jit_cfi {
	struct fde_table *table; /* NULL if there is none */
	uint64_t start;		 /* the function's address in the table */
};

/* The caller frees the table. */
struct jit_cfi jitdump_cfi(const struct jitdump_code *code);
