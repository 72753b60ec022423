/* All output to stderr: errors, warnings and progress. Control characters are escaped. */
#pragma once

#include "base/buffer.h"

enum { EXIT_USAGE = 2 };

/* Prints the error and its advice, and returns the exit status: 2 for REEL_INVALID, else 1. */
int report_error(const struct reel_error *err);
PRINTF(1, 2) void warn(const char *format, ...);
/* Prints one line, with no prefix. */
PRINTF(1, 2) void say(const char *format, ...);
/* Prints the library's notices up to this level. */
struct notices notices_up_to(enum notice_level level);

/* Between these two, messages wait. The browser shows each as it comes. */
void hold_messages(void);
void release_messages(void);
/* Replaces the text with the newest held message, if there is one since the last call. */
bool take_new_message(struct buffer *text);

/* The status is one line that is redrawn in place, only on a terminal. Any message erases it. */
bool status_is_shown(void);
PRINTF(1, 2) void show_status(const char *format, ...);
void clear_status(void);
/* Shows progress as the status. It is rate-limited, so it is cheap. The total is 0 if unknown. */
void show_progress(const char *action, uint64_t done_bytes, uint64_t total_bytes);
/* The same, as a callback for the library. */
struct progress progress_of(const char *action);
