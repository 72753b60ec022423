/* Checks that the control channel parses the same commands however its input is split into
 * reads. */
#include "capture/control.h"

#include <assert.h>
#include <sys/socket.h>

#include "base/buffer.h"
#include "input.h"

static void take_commands(struct control_channel *control, struct buffer *log)
{
	control_read(control);
	for (struct control_command command; control_next(control, &command, NULL);) {
		assert(command.verb <= CONTROL_SWITCH && !strpbrk(command.argument, " \t\r\n"));
		put_format(log, "%d %s\n", command.verb, command.argument);
	}
}

static void play(const uint8_t *data, size_t size, size_t step, struct buffer *log)
{
	SCOPED(control_close) struct control_channel control = CONTROL_NONE;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) != 0)
		abort();
	control.fd = ends[0];
	for (size_t at = 0; at < size;) {
		ssize_t sent = write(ends[1], data + at, MIN(step, size - at));

		at += MAX(sent, 0);
		take_commands(&control, log);
	}
	close(ends[1]);
	while (control.fd >= 0)
		take_commands(&control, log);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_BUFFER whole = { 0 };
	SCOPED_BUFFER in_pieces = { 0 };

	if (!size)
		return 0;
	play(data + 1, size - 1, size, &whole);
	play(data + 1, size - 1, 1 + data[0], &in_pieces);
	assert(strcmp(buffer_string(&whole), buffer_string(&in_pieces)) == 0);
	return 0;
}
