#include "fleet/watch.h"

#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

#include "base/system.h"

bool dir_watch_open(struct dir_watch *watch, struct reel_error *err)
{
	return (watch->wakeups = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0 ||
	       fail_errno(err, "cannot create an eventfd");
}

void dir_watch_close(struct dir_watch *watch)
{
	close_fd(&watch->changes);
	close_fd(&watch->wakeups);
}

bool dir_watch_add(struct dir_watch *watch, const char *path)
{
	if (watch->changes < 0 && (watch->changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) < 0)
		return false;
	return inotify_add_watch(watch->changes, path, IN_MOVED_TO | IN_CLOSE_WRITE) >= 0;
}

bool dir_watch_wait(struct dir_watch *watch, uint64_t deadline)
{
	struct pollfd fds[] = { { watch->changes, POLLIN }, { watch->wakeups, POLLIN } };
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	char events[4 * KIB];

	poll(fds, ARRAY_SIZE(fds),
	     now < deadline ? MIN((deadline - now) / NS_PER_MS + 1, INT_MAX) : 0);
	while (fds[0].revents && read(watch->changes, events, sizeof events) > 0)
		;
	return fds[0].revents;
}

void dir_watch_interrupt(struct dir_watch *watch)
{
	int errnum = errno;

	eventfd_write(watch->wakeups, 1);
	errno = errnum;
}
