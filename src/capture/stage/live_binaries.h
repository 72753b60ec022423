/* The binaries that live unwinding reads. All files of one build share one, whatever their paths,
 * and its tables are freed when the last reference goes. Thread-safe. */
#pragma once

#include "base/io_pool.h"
#include "symbol/identity.h"
#include "unwind/unwind.h"

struct live_binaries;
struct live_binary;

struct live_binaries *live_binaries_new(struct io_pool *pool, const struct notices *notices,
					struct reel_error *err);
/* Call this after freeing the pool, and dropping every reference. Accepts NULL. */
void live_binaries_free(struct live_binaries *binaries);
/* Frees the unreferenced binaries on the I/O pool, since even close() can block. */
void live_binaries_collect(struct live_binaries *binaries);
/* Only the first call warns. */
void live_binaries_warn_of_slow(struct live_binaries *binaries, const char *path);

/* Returns a new reference to the binary of an open file, or NULL if memory ran out. The fd is
 * duplicated. It may be -1 if there is a build-id to find the file by. This does file I/O. */
struct live_binary *live_binary_open(struct live_binaries *binaries, int fd, const char *path,
				     const struct build_id *id, const struct file_stamp *stamp);
struct live_binary *live_binary_get(struct live_binary *binary);
/* Never blocks. Accepts NULL. */
void live_binary_put(struct live_binary *binary);
/* Closes the fd, which would prevent an unmount. Later reads use the path or the store. */
void live_binary_detach(struct live_binary *binary);

/* Fills in the region's binary, serial and handle. */
void live_binary_describe(struct live_binary *binary, struct code_region *region);
/* The `prefetch` of an unwind request. */
bool live_binary_prefetch(const struct code_region *region, const struct site_read *read);
