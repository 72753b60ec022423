/* The command to run. It is forked early and blocks before its exec, so that events can be opened
 * on it before it starts. */
#pragma once

#include "base/error.h"

struct workload {
	const char *name;
	pid_t pid;   /* 0: there is none, or it has been reaped */
	int go_fd;   /* a socket that releases the child, and returns the errno of a failed exec */
	int exit_fd; /* a pidfd, readable once it has exited; -1 before Linux 5.3 */
	int status;  /* as a shell gives it; -1 until it ends by itself */
};

#define WORKLOAD_NONE ((struct workload){ .go_fd = -1, .exit_fd = -1, .status = -1 })

/* A NULL environment means ours. */
bool workload_fork(struct workload *workload, char *const *command, char *const *environment,
		   bool stdout_to_stderr, struct reel_error *err);
bool workload_release(struct workload *workload, struct reel_error *err);
bool workload_has_ended(struct workload *workload);
/* Sends SIGTERM if the command is still running, and waits up to 10 seconds for it to exit. */
void workload_end(struct workload *workload, const struct notices *notices);
