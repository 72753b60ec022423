/* The hash for ids that are stored or sent. Unlike those of base/hash.h, it never changes. */
#pragma once

#include <endian.h>
#include <lzma.h>

#include "base/common.h"

/* CRC-64, as in xz. Start with 0, and pass each result on to hash more. */
static inline uint64_t stable_hash(uint64_t hash, const void *bytes, size_t size)
{
	return lzma_crc64(bytes, size, hash);
}

/* It takes in the NUL, so that "a", "bc" differs from "ab", "c". */
static inline uint64_t stable_hash_string(uint64_t hash, const char *string)
{
	return stable_hash(hash, string, strlen(string) + 1);
}

static inline uint64_t stable_hash_u64(uint64_t hash, uint64_t value)
{
	value = htole64(value);
	return stable_hash(hash, &value, sizeof value);
}
