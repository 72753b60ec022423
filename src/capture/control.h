/* perf's --control channel: commands arrive as lines, and each is acknowledged. */
#pragma once

#include "base/error.h"

enum control_verb {
	CONTROL_ENABLE,
	CONTROL_DISABLE,
	CONTROL_SNAPSHOT,
	CONTROL_EVLIST,
	CONTROL_PING,
	CONTROL_STOP,
	CONTROL_SWITCH,
};

enum { CONTROL_MAX_LINE = 1024 };

struct control_command {
	enum control_verb verb;
	char argument[CONTROL_MAX_LINE]; /* may be empty */
};

struct control_channel {
	int fd, ack_fd; /* fd is -1 once its writers have closed it */
	char unread[CONTROL_MAX_LINE];
	size_t unread_size;
	bool is_in_long_line;
};

#define CONTROL_NONE ((struct control_channel){ .fd = -1, .ack_fd = -1 })

/* `spec` is fifo:CTL[,ACK] or fd:CTL[,ACK]. */
bool control_open(struct control_channel *control, const char *spec, struct reel_error *err);
/* Call this only when the fd is readable and control_next() has returned false. */
void control_read(struct control_channel *control);
/* Takes the next complete command from the buffer. An unknown command gets a warning and no ack. */
bool control_next(struct control_channel *control, struct control_command *command,
		  const struct notices *notices);
void control_acknowledge(const struct control_channel *control);
void control_close(struct control_channel *control);
