#include "events/workload.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/system.h"

#define SIGTERM_TIMEOUT_NS (10 * NS_PER_SECOND)

static _Noreturn void run_child(int go_fd, char *const *command, char *const *environment,
				bool stdout_to_stderr)
{
	sigset_t none;
	char go;

	/* End of file means that the parent failed or died. */
	if (TEMP_FAILURE_RETRY(read(go_fd, &go, 1)) != 1)
		_exit(1);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	execvpe(command[0], command, environment ?: environ);
	int errnum = errno;
	send(go_fd, &errnum, sizeof errnum, MSG_NOSIGNAL);
	_exit(127);
}

bool workload_fork(struct workload *workload, char *const *command, char *const *environment,
		   bool stdout_to_stderr, struct reel_error *err)
{
	int go_fd[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, go_fd) != 0)
		return fail_errno(err, "cannot start '%s'", command[0]);
	SCOPED_CLOSE int child_fd = go_fd[1];
	workload->name = command[0];
	workload->go_fd = go_fd[0];

	pid_t pid = fork();
	if (pid < 0)
		return fail_errno(err, "cannot start '%s'", command[0]);
	if (pid == 0) {
		close(workload->go_fd);
		run_child(child_fd, command, environment, stdout_to_stderr);
	}
	workload->pid = pid;
	workload->exit_fd = syscall(SYS_pidfd_open, pid, 0);
	return true;
}

bool workload_release(struct workload *workload, struct reel_error *err)
{
	SCOPED_CLOSE int go_fd = move_fd(&workload->go_fd);
	int errnum;

	if (send(go_fd, "", 1, MSG_NOSIGNAL) != 1)
		return fail_errno(err, "cannot start '%s'", workload->name);
	if (TEMP_FAILURE_RETRY(read(go_fd, &errnum, sizeof errnum)) != sizeof errnum)
		return true;
	fail_errnum(err, errnum, "cannot run '%s'", workload->name);
	if (errnum == ENOENT)
		return advise(
			err,
			"check the name and PATH; a program in this directory needs ./ before it");
	return advise(err, "check that it is a program, and that you may execute it");
}

static bool reap(struct workload *workload, int *status)
{
	if (workload->pid && TEMP_FAILURE_RETRY(waitpid(workload->pid, status, WNOHANG)) == 0)
		return false;
	workload->pid = 0;
	return true;
}

bool workload_has_ended(struct workload *workload)
{
	int status = 0;

	if (workload->pid && reap(workload, &status))
		workload->status =
			WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	return workload->status >= 0;
}

void workload_end(struct workload *workload, const struct notices *notices)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + SIGTERM_TIMEOUT_NS;

	close_fd(&workload->go_fd);
	if (workload->pid)
		kill(workload->pid, SIGTERM);
	while (!reap(workload, NULL) && clock_ns(CLOCK_MONOTONIC) < deadline)
		poll(&(struct pollfd){ .fd = workload->exit_fd, .events = POLLIN }, 1, 20);
	if (workload->pid)
		notify(notices, NOTICE_WARNING, "'%s' (pid %d) is still running after SIGTERM",
		       workload->name, workload->pid);
	workload->pid = 0;
	close_fd(&workload->exit_fd);
}
