/* Small macros that every layer uses. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* Three-way comparison, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define PRINTF(format_at, values_at) __attribute__((format(printf, format_at, values_at)))
#define UNUSED __attribute__((unused))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

/* Calls release(&variable) when the variable goes out of scope. */
#define SCOPED(release) __attribute__((cleanup(release)))
#define SCOPED_FREE SCOPED(free_pointee)
#define SCOPED_CLOSE SCOPED(close_fd)

/* Defines NAME(TYPE **), so that a handle freed by RELEASE(TYPE *) can be SCOPED(NAME). */
#define DEFINE_SCOPED(name, type, release)             \
	static inline void name(typeof(type) **handle) \
	{                                              \
		if (*handle)                           \
			release(*handle);              \
	}

/* Transfers ownership: returns the pointer and sets the variable to NULL. */
#define MOVE(pointer)                               \
	({                                          \
		typeof(pointer) moved_ = (pointer); \
		(pointer) = NULL;                   \
		moved_;                             \
	})

static inline void free_pointee(void *variable)
{
	free(*(void **)variable);
}

static inline void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* Transfers ownership: returns the fd and sets the variable to -1. */
static inline int move_fd(int *fd)
{
	int moved = *fd;

	*fd = -1;
	return moved;
}

/* `step` must be a power of two. */
static inline uint64_t align_up(uint64_t value, uint64_t step)
{
	return (value + step - 1) & ~(step - 1);
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}
