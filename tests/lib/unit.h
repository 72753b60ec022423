/* What every unit test needs: cmocka, and seeded random numbers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* cmocka's; base/error.h has its own */
#undef fail_msg

#include "base/error.h"
#include "base/hash.h"

#define TEST(name) static void name(UNUSED void **state)

/* The analyser cannot tell that a failed cmocka assertion ends the test; with these it can. */
#define require(condition)                                               \
	do {                                                             \
		if (!(condition)) {                                      \
			_assert_true(0, #condition, __FILE__, __LINE__); \
			abort();                                         \
		}                                                        \
	} while (0)
#define require_ok(call, err)                                       \
	do {                                                        \
		if (!(call)) {                                      \
			print_error("%s\n", (err).message);         \
			_assert_true(0, #call, __FILE__, __LINE__); \
			abort();                                    \
		}                                                   \
	} while (0)

static inline uint64_t random_next(uint64_t *seed)
{
	return hash_u64(*seed += 0x9e3779b97f4a7c15);
}

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	return random_next(seed) % limit;
}
