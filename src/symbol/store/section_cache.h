/* Debug sections that took long to inflate, the running kernel's kallsyms, and the packages of
 * stripped binaries, kept for the next run in CACHE/perfreel/sections. The entries are named as the
 * store's are, but have a cap of their own, so that they never push a binary out. Any may be
 * dropped at any time, and no failure here is an error. */
#pragma once

#include "symbol/elf/elf_file.h"

/* A zlib stream ends with the Adler-32 of its contents, so an entry is checked against its file. */
struct section_key {
	const struct elf_file *file;
	uint64_t offset, size; /* the size is the inflated one */
	uint32_t adler;
};

enum section_lookup { SECTION_FOUND, SECTION_ABSENT, SECTION_NO_MEMORY };

/* `into` may be written to even if the section is absent. With `may_map` it is whole pages that the
 * caller has mapped, and they may be replaced. */
enum section_lookup section_cache_read(const struct section_key *key, uint8_t *into, bool may_map);
void section_cache_write(const struct section_key *key, const uint8_t *bytes);

/* The image's lines, as in the store. The first returns -1 if there are none. */
int section_cache_open_kallsyms(const struct build_id *id);
void section_cache_write_kallsyms(const struct build_id *id, const struct buffer *lines);

/* By the binary's build-id. The contents are up to debug_package.c. */
bool section_cache_read_package(const struct build_id *id, struct buffer *entry);
void section_cache_write_package(const struct build_id *id, const struct buffer *entry);

static inline uint64_t section_cache_cap(uint64_t store_cap)
{
	return store_cap / 8;
}
