/* Symbolizes JIT code from perf-PID.map and jitdump files. Thread-safe. */
#pragma once

#include "symbol/binary.h"
#include "symbol/jit/runtime.h"

struct buffer;
struct fde_table;
struct jit_code;

/* Whether code in a mapping of this path is JIT code: //anon, a memfd, the heap and the like. */
bool path_holds_jit_code(const char *path);

/* The JIT state of the processes in one input. The cache owns the parsed files, so symbols stay
 * valid after the table is freed. */
struct jit_table;
/* The JIT state of one process. It lives as long as its table. */
struct jit;

/* `is_monotonic` says that the input's times are on CLOCK_MONOTONIC, as a jitdump's are. The
 * registry must outlive all lookups. */
struct jit_table *jit_table_new(struct binaries *binaries, bool is_monotonic,
				struct reel_error *err);
/* Accepts NULL. */
void jit_table_free(struct jit_table *table);

/* The same pid gives the same handle. */
struct jit *jit_table_get(struct jit_table *table, int32_t pid, struct reel_error *err);
/* Call this for each BUILD_ID record. One for /tmp/perf-PID.map says that the process ran in a
 * container, and gives the id under which its files are in the store. */
bool jit_table_note_copy(struct jit_table *table, const char *path, const struct build_id *id,
			 struct reel_error *err);

/* Call this for each mapping of a jitdump, in time order, with the time of its MMAP record. */
bool jit_announce_dump(struct jit *jit, const char *path, uint64_t time, struct reel_error *err);

/* Finds the function that was at the address at that time. Lock-free, but for a look at
 * whether the files have grown.
 * Addresses are reused, so cache by symbol->name and not by address. The start is an address. */
bool jit_symbol(struct jit *jit, uint64_t address, uint64_t time, struct symbol *symbol);
/* Returns the file and line that a jitdump gives for the address, or zeros. */
struct source_frame jit_source(struct jit *jit, uint64_t address, uint64_t time);
/* Returns the CFI that a jitdump gives for the address, or NULL. The address becomes that in the
 * table. */
const struct fde_table *jit_find_cfi(struct jit *jit, uint64_t *address, uint64_t time);

/* Reads a function's machine code from one of the process's jitdumps that a lookup has used, and
 * sets *code to that dump. Returns NULL if none has it. */
const struct jit_function *jit_read_code(struct symbol_cache *cache, int32_t pid, uint64_t start,
					 const char *name, const struct jit_code **code,
					 struct buffer *into);

/* The caller finds out the runtime, and these two keep it. */
bool jit_recall_runtime(const struct jit *jit, enum jit_runtime *runtime);
void jit_remember_runtime(struct jit *jit, enum jit_runtime runtime);
/* After a lookup has failed: whether that is for lack of any file, and has had no warning yet. */
bool jit_needs_warning(const struct jit *jit);
/* The warning is sent by symbol_cache_warn_of_missing(). */
void jit_warn_of_no_map(struct jit *jit, enum jit_runtime runtime);
