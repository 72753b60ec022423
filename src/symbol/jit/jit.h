/* Names of code that a runtime made: perf-PID.map and jitdump. Any thread may call these. */
#pragma once

#include "symbol/binary.h"

struct jit;

/* Whether code in a mapping of this path comes from a runtime: //anon, a memfd, the heap... */
bool path_holds_jit_code(const char *path);
/* Whether a mapping of this path is a runtime's announcement of its jit-PID.dump. */
bool path_is_jitdump(const char *path);

/* The code of the process with this pid in the recording. The same pid gives the same handle. */
struct jit *binaries_jit(struct binaries *binaries, int32_t pid, struct reel_error *err);

/* Call this for each mapping of a jitdump, in time order, with the time of its MMAP record. */
bool jit_announce_dump(struct jit *jit, const char *path, uint64_t time, struct reel_error *err);

/* Call this for each BUILD_ID record. One for /tmp/perf-PID.map says that the process lived in a
 * container, and under what id its files are in the store. */
bool binaries_note_jit_copy(struct binaries *binaries, const char *path, const struct build_id *id,
			    struct reel_error *err);

/* The function at the address at that time, whichever mapping holds it. Addresses are reused, so
 * cache by symbol->name and not by address. The symbol's start is an address. */
bool jit_symbol(struct jit *jit, uint64_t address, uint64_t time, struct symbol *symbol);
