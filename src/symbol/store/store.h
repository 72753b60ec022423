/* The store: copies of recorded binaries by build-id, in the user's cache folder, so that names and
 * unwinding outlive the originals. The registry of binaries looks there by itself. */
#pragma once

#include "symbol/binary.h"

struct store;

/* Starts the thread that copies. A store that cannot be written is no reason to stop recording: it
 * sends one warning and keeps nothing. */
struct store *store_start(const struct notices *notices, struct reel_error *err);
/* Waits for the copies, prunes the store to its cap, and frees the handle. Accepts NULL. */
void store_finish(struct store *store);

/* These return at once, from any thread, and do nothing if the store is NULL. */

/* The descriptor is duplicated. The path is only what `perfreel cache` shows. The holder, unless it
 * is NULL, is detached once there is a copy, as an open file keeps its filesystem from being
 * unmounted; it must outlive the store. */
void store_keep(struct store *store, int fd, const struct build_id *id, const char *path,
		struct binary *attached);
/* The same for a file of JIT names, which may have grown since it was last kept. */
void store_keep_jit(struct store *store, int fd, const struct build_id *id, const char *path);
void store_keep_vdso(struct store *store);
/* This boot's kallsyms. Call it early, and only if kernel code is sampled. */
void store_keep_kernel(struct store *store);
