/* Fast hashes for in-memory tables. Never write one to a file: the functions may change. */
#pragma once

#include "base/cursor.h"

static inline uint64_t hash_pair(uint64_t a, uint64_t b)
{
	__uint128_t product = (__uint128_t)(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xd6e8feb86659fd93);

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_u64(uint64_t value)
{
	return hash_pair(value, 0);
}

static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
	const uint8_t *at = bytes;
	uint64_t hash = size, tail = 0;

	for (; size >= 16; at += 16, size -= 16)
		hash = hash_pair(hash ^ load_u64(at, false), load_u64(at + 8, false));
	if (size >= 8) {
		hash = hash_u64(hash ^ load_u64(at, false));
		at += 8;
		size -= 8;
	}
	while (size)
		tail = tail << 8 | at[--size];
	return hash_pair(hash, tail);
}
