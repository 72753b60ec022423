/* The store on disk: CACHE/perfreel/v1/BUILD-ID.KIND, each with a BUILD-ID.origin that holds its
 * original path. An entry is created atomically, and its mtime is the time of its last use. There
 * is no index and no lock, so any number of processes can share the store. */
#pragma once

#include <limits.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/build_id.h"
#include "base/output_file.h"

enum store_kind { STORE_BINARY, STORE_KALLSYMS, STORE_JIT, STORE_DEBUG, STORE_KIND_COUNT };

/* A module's list starts with a line for this symbol, at the module's first address. */
#define STORED_MODULE_START "__module_start"
#define STORE_ORIGIN "origin"

struct store_dir {
	int fd;
	char path[PATH_MAX];
};

/* Fails if another user could have written to the store. Without `create`, a store that does not
 * exist is not an error, and its fd is -1. */
bool store_dir_open(struct store_dir *directory, bool create, struct reel_error *err);
/* The same for the directory of section_cache.h. */
bool store_sections_open(struct store_dir *directory, bool create, struct reel_error *err);
/* Fails if the disk would be nearly full. */
bool store_has_room(const struct store_dir *directory, uint64_t size, struct reel_error *err);

static inline void store_dir_close(struct store_dir *directory)
{
	close_fd(&directory->fd);
}

#define SCOPED_STORE_DIR SCOPED(store_dir_close) struct store_dir

struct store_name {
	char text[2 * BUILD_ID_MAX_SIZE + 16];
};

/* "elf", "kallsyms", "jit", "debug" */
const char *store_kind_name(enum store_kind kind);
struct store_name store_name(const struct build_id *id, const char *suffix);

bool store_create_entry(const struct store_dir *directory, const struct build_id *id,
			const char *suffix, struct output_file *out, struct reel_error *err);
/* Both open an entry and mark it as used. They return -1 on failure. */
int store_open_in(const struct store_dir *directory, const struct build_id *id,
		  enum store_kind kind);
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

/* Gives the store's size limit: $PERFREEL_CACHE_SIZE, or a default. */
bool store_cap(uint64_t *bytes, struct reel_error *err);
/* Removes the least recently used entries, from the store and the listing, until the rest fit. */
bool store_prune(const struct store_dir *directory, struct store_listing *listing, uint64_t bytes,
		 struct reel_error *err);
