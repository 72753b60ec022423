/* The store's list of a kernel image's symbols. It has over 100,000 lines, of which most profiles
 * need a few hundred. The kernel lists them by address, so the file is cut into chunks, and each is
 * read when an address first falls into it. Thread-safe. */
#pragma once

#include "symbol/symbol_table.h"

struct stored_image;

/* Returns NULL if the store has no symbols for this build. For the running kernel, the section
 * cache serves too. The result lives as long as the cache. */
struct stored_image *stored_image_get(struct symbol_cache *cache, const struct build_id *id,
				      bool is_running);
/* The table in which to look this address up. */
struct symbol_table *stored_image_table(struct stored_image *image, uint64_t address);
/* A linear search for one raw name. */
bool stored_image_address_of(struct stored_image *image, const char *name, uint64_t *address);
