/* Everything that goes to stderr. Control characters in any of it are escaped. */
#pragma once

#include "base/error.h"

enum { EXIT_USAGE = 2 };

/* Prints the error and its advice, and gives the exit status: 2 for REEL_INVALID, else 1. */
int report_error(const struct reel_error *err);
PRINTF(1, 2) void warn(const char *format, ...);
/* One line, with no prefix. */
PRINTF(1, 2) void say(const char *format, ...);
/* Prints the library's notices up to this level. */
struct notices notices_up_to(enum notice_level level);

/* One line that replaces itself, on a terminal only. Any message clears it first. */
bool status_is_shown(void);
PRINTF(1, 2) void show_status(const char *format, ...);
void clear_status(void);
/* A status for long work, cheap to call often. `total` is 0 when unknown. */
void show_progress(const char *action, uint64_t done_bytes, uint64_t total_bytes);
