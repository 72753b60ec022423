/* The command that a recording runs. It is forked first and held, so that events can be opened on
 * it before it starts. */
#pragma once

#include "base/error.h"

struct workload {
	const char *name;
	pid_t pid;   /* 0: there is none, or it has been reaped */
	int go_fd;   /* releases it, and brings back the errno of a failed exec */
	int exit_fd; /* readable once it has ended; -1 on kernels before 5.3 */
	int status;  /* as a shell gives it; -1 until it ends by itself */
};

#define WORKLOAD_NONE ((struct workload){ .go_fd = -1, .exit_fd = -1, .status = -1 })

bool workload_fork(struct workload *workload, char *const *command, bool stdout_to_stderr,
		   struct reel_error *err);
bool workload_release(struct workload *workload, struct reel_error *err);
bool workload_has_ended(struct workload *workload);
/* Sends SIGTERM if it still runs, and waits a while for it. */
void workload_end(struct workload *workload, const struct notices *notices);
