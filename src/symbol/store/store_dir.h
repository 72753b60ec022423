/* The store on disk: CACHE/perfreel/v1/BUILD-ID.KIND, and beside each a BUILD-ID.origin that says
 * where it came from. An entry appears whole or not at all, and its modification time is that of
 * its last use. There is no index and no lock, so any number of processes share it. */
#pragma once

#include <limits.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/build_id.h"
#include "base/error.h"

enum store_kind { STORE_BINARY, STORE_KALLSYMS, STORE_JIT, STORE_KIND_COUNT };

/* A module's list starts with a line for this symbol, at the module's first address. */
#define STORED_MODULE_START "__module_start"
#define STORE_ORIGIN "origin"

struct store_dir {
	int fd;
	char path[PATH_MAX];
};

/* It is refused if another user could have put anything there. Without `create`, a store that does
 * not exist is no error, and its descriptor is -1. */
bool store_dir_open(struct store_dir *directory, bool create, struct reel_error *err);

static inline void store_dir_close(struct store_dir *directory)
{
	close_fd(&directory->fd);
}

#define SCOPED_STORE_DIR SCOPED(store_dir_close) struct store_dir

struct store_name {
	char text[2 * BUILD_ID_MAX_SIZE + 16];
};

/* "elf", "kallsyms", "jit" */
const char *store_kind_name(enum store_kind kind);
struct store_name store_name(const struct build_id *id, const char *suffix);

/* Opens an entry and counts that as a use; or gives -1. */
int store_open_entry(const struct build_id *id, enum store_kind kind);

struct store_entry {
	const char *id, *origin;
	enum store_kind kind;
	uint64_t size, used; /* in nanoseconds since 1970 */
};

struct store_listing {
	ARRAY(struct store_entry) entries; /* the most recently used first */
	uint64_t size;
	struct arena strings;
};

#define SCOPED_STORE_LISTING SCOPED(store_listing_free) struct store_listing

bool store_list(const struct store_dir *directory, struct store_listing *listing,
		struct reel_error *err);
void store_listing_free(struct store_listing *listing);

/* The most bytes that the store may hold: $PERFREEL_CACHE_SIZE, or a default. */
bool store_cap(uint64_t *bytes, struct reel_error *err);
/* Removes the least recently used entries, from the store and the listing, until the rest fit. */
bool store_prune(const struct store_dir *directory, struct store_listing *listing, uint64_t bytes,
		 struct reel_error *err);
