/* Runs the user's command for each finished file, a few at a time, without ever waiting for one. */
#pragma once

#include "capture/options.h"

enum { MAX_RUNNING_HOOKS = 4 };

struct hook_run {
	pid_t pid; /* 0: the slot is free */
	char *path;
	uint64_t started_ns;
	bool is_killed;
};

/* Set the options, and leave the rest zero. */
struct switch_hooks {
	const struct record_options *options;
	struct hook_run running[MAX_RUNNING_HOOKS];
	ARRAY(char *) waiting;
};

/* Takes the path. */
void hooks_add(struct switch_hooks *hooks, char *path);
/* Reaps, starts and times out commands. True while any is running. */
bool hooks_poll(struct switch_hooks *hooks);
/* Gives the commands a last while, then ends them, and names the files that they did not get to. */
void hooks_finish(struct switch_hooks *hooks);
