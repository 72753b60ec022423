/* The store keeps copies of recorded binaries by build-id in the user's cache directory, so that
 * symbolization and unwinding still work after the originals are gone. Lookups search it. */
#pragma once

#include "symbol/store/store_dir.h"

struct store;

/* Starts the copying thread. An unwritable store does not stop the recording: it sends one warning
 * and keeps nothing. */
struct store *store_start(const struct notices *notices, struct reel_error *err);
/* Waits for the copies, prunes the store to its cap, and frees the handle. Accepts NULL. */
void store_finish(struct store *store);

/* Copies one file now, with no thread. */
bool store_add(int fd, const struct build_id *id, enum store_kind kind, const char *origin,
	       struct reel_error *err);

/* `done` may be NULL. It is called exactly once, on any thread. */
struct store_callback {
	void (*done)(void *context, bool is_stored);
	void *context;
};

/* These queue a copy, from any thread, and keep nothing if the store is NULL. */

/* The fd is duplicated. The path is only for `perfreel cache` to show. */
void store_keep(struct store *store, int fd, const struct build_id *id, const char *path,
		struct store_callback callback);
/* The same for a JIT map or jitdump, which may have grown since it was last copied. */
void store_keep_jit(struct store *store, int fd, const struct build_id *id, const char *path);
void store_keep_vdso(struct store *store);
/* Copies this boot's kallsyms. Call it early, and only if kernel code is sampled. */
void store_keep_kernel(struct store *store);
