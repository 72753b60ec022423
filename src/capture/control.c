#include "capture/control.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/units.h"

static const char *const verbs[] = {
	[CONTROL_ENABLE] = "enable", [CONTROL_DISABLE] = "disable", [CONTROL_SNAPSHOT] = "snapshot",
	[CONTROL_EVLIST] = "evlist", [CONTROL_PING] = "ping",	    [CONTROL_STOP] = "stop",
	[CONTROL_SWITCH] = "switch",
};

_Static_assert(ARRAY_SIZE(verbs) == CONTROL_SWITCH + 1, "every verb needs a name");

static bool open_fifo(const char *path, int *fd, struct reel_error *err)
{
	struct stat status;

	/* O_RDWR makes open() return without a peer, and prevents end of file when a writer
	 * closes. */
	if (stat(path, &status) == 0 && !S_ISFIFO(status.st_mode))
		fail(err, REEL_INVALID, "%s is not a FIFO", path);
	else if ((*fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC)) < 0)
		fail_errno(err, "cannot open the control FIFO %s", path);
	return *fd >= 0 || advise(err, "make one with mkfifo");
}

static bool adopt_fd(const char *text, int *fd, struct reel_error *err)
{
	uint64_t number;

	if (!parse_number(text, 0, INT_MAX, &number, err))
		return false;
	if ((*fd = fcntl(number, F_DUPFD_CLOEXEC, 3)) >= 0)
		return true;
	fail_errno(err, "cannot use fd %s for control", text);
	return advise(err, "open it before perfreel starts, as in 'exec %s<>FIFO'", text);
}

bool control_open(struct control_channel *control, const char *spec, struct reel_error *err)
{
	bool is_fifo = starts_with(spec, "fifo:");
	bool (*connect)(const char *, int *, struct reel_error *) = is_fifo ? open_fifo : adopt_fd;

	if (!is_fifo && !starts_with(spec, "fd:")) {
		fail(err, REEL_INVALID, "'%s' is not a control channel", spec);
		return advise(err, "give fifo:CTL[,ACK] or fd:CTL[,ACK]");
	}
	SCOPED_FREE char *names = strdup(strchr(spec, ':') + 1);
	char *ack = names;

	if (!names)
		return fail_no_memory(err);
	return connect(strsep(&ack, ","), &control->fd, err) &&
	       (!ack || connect(ack, &control->ack_fd, err));
}

void control_read(struct control_channel *control)
{
	/* One byte is reserved, to terminate a last line that has no newline. */
	size_t room = sizeof control->unread - 1;

	if (control->unread_size == room) {
		control->unread_size = 0;
		control->is_in_long_line = true;
	}
	ssize_t got = read(control->fd, control->unread + control->unread_size,
			   room - control->unread_size);
	bool has_ended = got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);

	control->unread_size += MAX(got, 0);
	if (has_ended) {
		control->unread[control->unread_size++] = '\n';
		close_fd(&control->fd);
	}
}

/* As in perf, a NUL ends a line too. */
static bool take_line(struct control_channel *control, char line[CONTROL_MAX_LINE])
{
	size_t length = 0;

	while (length < control->unread_size && control->unread[length] &&
	       control->unread[length] != '\n')
		length++;
	if (length == control->unread_size)
		return false;
	snprintf(line, CONTROL_MAX_LINE, "%.*s", (int)length, control->unread);
	control->unread_size -= length + 1;
	memmove(control->unread, control->unread + length + 1, control->unread_size);
	if (control->is_in_long_line)
		snprintf(line, CONTROL_MAX_LINE, "(a-line-that-is-too-long)");
	control->is_in_long_line = false;
	return true;
}

bool control_next(struct control_channel *control, struct control_command *command,
		  const struct notices *notices)
{
	static const char blanks[] = " \t\r";

	for (char line[CONTROL_MAX_LINE], *rest; take_line(control, line);) {
		const char *verb = strtok_r(line, blanks, &rest);

		if (!verb)
			continue;
		snprintf(command->argument, sizeof command->argument, "%s",
			 strtok_r(NULL, blanks, &rest) ?: "");
		for (command->verb = 0; command->verb < ARRAY_SIZE(verbs); command->verb++)
			if (strcmp(verb, verbs[command->verb]) == 0)
				return true;
		notify(notices, NOTICE_WARNING,
		       "unknown control command '%s'; the commands are enable, disable, snapshot, "
		       "evlist, ping, stop and switch",
		       verb);
	}
	return false;
}

void control_acknowledge(const struct control_channel *control)
{
	static const char ack[] = "ack\n"; /* perf sends the NUL too */
	struct pollfd room = { .fd = control->ack_fd, .events = POLLOUT };

	/* A controller that never reads its acks must not stall the recording. */
	if (poll(&room, 1, 0) == 1 && room.revents == POLLOUT)
		TEMP_FAILURE_RETRY(write(control->ack_fd, ack, sizeof ack));
}

void control_close(struct control_channel *control)
{
	close_fd(&control->fd);
	close_fd(&control->ack_fd);
}
