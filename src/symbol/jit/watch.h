/* Saves the JIT files of containerized processes while recording. Those files are under another
 * root, are named after another pid, and vanish with the container. So they are opened while the
 * process lives, and copied to the store when it exits. Not thread-safe. */
#pragma once

#include "base/io_pool.h"
#include "base/map.h"
#include "symbol/jit/files.h"
#include "symbol/store/store.h"

/* Set the first two fields, and zero the rest. Without a store, nothing is watched. */
struct jit_watch {
	struct store *store;
	struct io_pool *pool; /* a container's root may be on a slow mount */
	struct map processes; /* by pid */
};

/* Call this for each executable mapping. If it returns true, write a BUILD_ID record with that id
 * for jit_map_path(pid), which lets a reader find the copies. */
bool jit_watch_mapping(struct jit_watch *watch, int32_t pid, const char *path, struct build_id *id);
/* A process's files are copied only if this has been called for it. */
void jit_watch_keep(struct jit_watch *watch, int32_t pid);
/* Call this when the process has exited. */
void jit_watch_exit(struct jit_watch *watch, int32_t pid);
/* Copies the files as they are now. Call it when an output file is finished. */
void jit_watch_flush(struct jit_watch *watch);
/* This also flushes, so call it before freeing the pool and the store. */
void jit_watch_free(struct jit_watch *watch);
