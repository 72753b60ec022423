/* While recording: keeps the JIT files of processes in containers. Those files lie under another
 * root, are named for another pid, and vanish with the container; so they are opened while the
 * process lives, and copied to the store when it ends. One thread uses a watch. */
#pragma once

#include "base/map.h"
#include "symbol/jit/files.h"
#include "symbol/store/store.h"

/* Zero all but the store. Without a store, nothing is watched. */
struct jit_watch {
	struct store *store;
	struct map processes; /* by pid */
};

/* Call this for each executable mapping. If it is true, write a BUILD_ID record with that id for
 * jit_map_path(pid), which is how a reader finds the copies. */
bool jit_watch_mapping(struct jit_watch *watch, int32_t pid, const char *path, struct build_id *id);
/* The process has ended. */
void jit_watch_exit(struct jit_watch *watch, int32_t pid);
/* Copies the files as they are now, as a recording has just been finished. */
void jit_watch_flush(struct jit_watch *watch);
/* Flushes too, so call it before store_finish. */
void jit_watch_free(struct jit_watch *watch);
