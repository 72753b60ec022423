/* Filling in a struct reel_error. A function that can fail takes one last, and returns false or
 * NULL. Every fail_* is false, so `return fail(...)` ends such a function. */
#pragma once

#include <errno.h>

#include "base/common.h"
#include "perfreel.h"

PRINTF(5, 6)
void error_set(struct reel_error *err, enum reel_status status, int errnum, uint64_t offset,
	       const char *format, ...);
PRINTF(2, 3) void error_advise(struct reel_error *err, const char *format, ...);
/* Puts "CONTEXT: " before the message. */
PRINTF(2, 3) void error_prefix(struct reel_error *err, const char *format, ...);

/* Makes an error's outcome visible to the compiler and the analyser. */
static inline bool error_outcome(void)
{
	return false;
}

#define fail(err, status, ...) \
	(error_set(err, status, 0, REEL_NO_OFFSET, __VA_ARGS__), error_outcome())
/* The message gains ": " and the system's words for errnum. */
#define fail_errnum(err, errnum, ...) \
	(error_set(err, REEL_SYSTEM, errnum, REEL_NO_OFFSET, __VA_ARGS__), error_outcome())
#define fail_errno(err, ...) fail_errnum(err, errno, __VA_ARGS__)
#define fail_corrupt(err, offset, ...) \
	(error_set(err, REEL_CORRUPT, 0, offset, __VA_ARGS__), error_outcome())
#define fail_no_memory(err) fail(err, REEL_NO_MEMORY, "out of memory")
/* Follows a fail_*, with the remedy. */
#define advise(err, ...) (error_advise(err, __VA_ARGS__), error_outcome())

/* Zeroed memory, or NULL and an error. */
void *allocate(size_t count, size_t size, struct reel_error *err);
#define NEW(type, err) ((type *)allocate(1, sizeof(type), err))

/* Where the library, which never prints, sends what the user should know. */
enum notice_level { NOTICE_WARNING, NOTICE_INFO, NOTICE_DETAIL };

struct notices {
	/* May be NULL. May be called from any thread. */
	void (*receive)(void *context, enum notice_level level, const char *text);
	void *context;
};

PRINTF(3, 4)
void notify(const struct notices *notices, enum notice_level level, const char *format, ...);
