/* Sleeps until a file may have been finished in some directories. */
#pragma once

#include "base/error.h"

struct dir_watch {
	int changes, wakeups; /* inotify, which may be -1, and an eventfd */
};

#define DIR_WATCH_NONE ((struct dir_watch){ -1, -1 })

bool dir_watch_open(struct dir_watch *watch, struct reel_error *err);
void dir_watch_close(struct dir_watch *watch);
/* Sets errno on failure. It may be repeated. inotify tells nothing of another machine's writes, so
 * callers must look from time to time anyway. */
bool dir_watch_add(struct dir_watch *watch, const char *path);
/* The deadline is on CLOCK_MONOTONIC. Returns whether something changed. */
bool dir_watch_wait(struct dir_watch *watch, uint64_t deadline);
/* Ends this wait and all later ones. Async-signal-safe. */
void dir_watch_interrupt(struct dir_watch *watch);
