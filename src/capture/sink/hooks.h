/* Runs the --on-switch command for each finished file, a few at a time and without blocking. */
#pragma once

#include "capture/options.h"

enum { MAX_RUNNING_HOOKS = 4 };

struct hook_run {
	pid_t pid; /* 0: the slot is free */
	char *path;
	uint64_t started_ns;
	bool is_killed;
};

/* The caller sets `options` and zeroes the rest. */
struct switch_hooks {
	const struct record_options *options;
	struct hook_run running[MAX_RUNNING_HOOKS];
	ARRAY(char *) waiting;
};

/* Queues a run of the command, and takes ownership of `path`. */
void hooks_add(struct switch_hooks *hooks, char *path);
/* Reaps, starts and times out commands. Returns true while any is running. */
bool hooks_poll(struct switch_hooks *hooks);
/* Waits for the commands up to a timeout, kills the rest, and warns of files that were skipped. */
void hooks_finish(struct switch_hooks *hooks);
