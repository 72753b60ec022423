/* Fills in a struct reel_error. A function that can fail takes one as its last parameter, and
 * returns false or NULL. Every fail_* evaluates to false, to allow `return fail(...)`. */
#pragma once

#include <errno.h>

#include "base/common.h"
#include "perfreel.h"

PRINTF(5, 6)
void error_set(struct reel_error *err, enum reel_status status, int errnum, uint64_t offset,
	       const char *format, ...);
PRINTF(2, 3) void error_advise(struct reel_error *err, const char *format, ...);
/* Prepends "CONTEXT: " to the message. */
PRINTF(2, 3) void error_prefix(struct reel_error *err, const char *format, ...);

/* Lets the compiler and the static analyzer see that the fail_* macros are always false. */
static inline bool error_return_false(void)
{
	return false;
}

#define fail(err, status, ...) \
	(error_set(err, status, 0, REEL_NO_OFFSET, __VA_ARGS__), error_return_false())
/* Appends ": " and strerror(errnum) to the message. */
#define fail_errnum(err, errnum, ...) \
	(error_set(err, REEL_SYSTEM, errnum, REEL_NO_OFFSET, __VA_ARGS__), error_return_false())
#define fail_errno(err, ...) fail_errnum(err, errno, __VA_ARGS__)
#define fail_corrupt(err, offset, ...) \
	(error_set(err, REEL_CORRUPT, 0, offset, __VA_ARGS__), error_return_false())
#define fail_no_memory(err) fail(err, REEL_NO_MEMORY, "out of memory")
/* Adds the remedy to an error. Call it after a fail_*. */
#define advise(err, ...) (error_advise(err, __VA_ARGS__), error_return_false())

/* Returns zeroed memory, or sets the error and returns NULL. */
void *allocate(size_t count, size_t size, struct reel_error *err);
#define NEW(type, err) ((type *)allocate(1, sizeof(type), err))

/* The library never prints. It sends warnings and other messages to this callback. */
enum notice_level { NOTICE_WARNING, NOTICE_INFO, NOTICE_DETAIL };

struct notices {
	/* May be NULL. May be called from any thread. */
	void (*receive)(void *context, enum notice_level level, const char *text);
	void *context;
};

struct progress {
	/* May be NULL. It is called from any thread, but one call at a time. The counts are bytes
	 * of input, and the total is 0 when it is unknown. */
	void (*report)(void *context, uint64_t done, uint64_t total);
	void *context;
};

PRINTF(3, 4)
void notify(const struct notices *notices, enum notice_level level, const char *format, ...);
