#include "message.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "base/lock.h"
#include "base/system.h"
#include "base/units.h"

#define ERASE_LINE "\r\033[K"
#define MAX_HELD_BYTES (64 * KIB)
#define PROGRESS_DELAY_NS (500 * NS_PER_MS)
#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)

static atomic_bool status_on_screen;

/* While the browser has the screen. */
static struct {
	pthread_mutex_t lock;
	bool is_on;
	struct buffer lines, newest;
} held = { .lock = PTHREAD_MUTEX_INITIALIZER };

static bool hold(const struct buffer *line)
{
	GUARD(&held.lock);

	if (!held.is_on)
		return false;
	held.newest.size = 0;
	put_bytes(&held.newest, line->data, line->size - 1);
	if (held.lines.size < MAX_HELD_BYTES)
		put_bytes(&held.lines, line->data, line->size);
	return true;
}

void hold_messages(void)
{
	GUARD(&held.lock);

	held.is_on = true;
}

bool take_new_message(struct buffer *text)
{
	GUARD(&held.lock);

	if (!held.newest.size)
		return false;
	text->size = 0;
	put_bytes(text, held.newest.data, held.newest.size);
	held.newest.size = 0;
	return true;
}

void release_messages(void)
{
	GUARD(&held.lock);

	if (held.lines.size >= MAX_HELD_BYTES)
		put_text(&held.lines, "perfreel: later messages were shown only in the browser\n");
	write_all(STDERR_FILENO, held.lines.data, held.lines.size);
	buffer_free(&held.lines);
	buffer_free(&held.newest);
	held.is_on = false;
}

/* Uses a single write, so that lines from several threads or processes do not interleave. */
static void emit(const char *prefix, const char *text, bool is_status)
{
	SCOPED_BUFFER line = { 0 };

	if (atomic_exchange(&status_on_screen, is_status))
		put_text(&line, ERASE_LINE);
	put_text(&line, prefix);
	put_printable(&line, text, strlen(text));
	put_text(&line, is_status ? "" : "\n");
	if (line.failed)
		fprintf(stderr, "%sout of memory\n", prefix);
	else if (!line.size || !hold(&line))
		write_all(STDERR_FILENO, line.data, line.size);
}

#define FORMAT_INTO(text, format)                              \
	do {                                                   \
		va_list values;                                \
		va_start(values, format);                      \
		vsnprintf(text, sizeof(text), format, values); \
		va_end(values);                                \
	} while (0)

int report_error(const struct reel_error *err)
{
	char text[sizeof err->message + 48];

	if (err->offset == REEL_NO_OFFSET)
		snprintf(text, sizeof text, "%s", err->message);
	else
		snprintf(text, sizeof text, "%s (at offset %" PRIu64 ")", err->message,
			 err->offset);
	emit("perfreel: ", text, false);
	if (*err->advice)
		emit("  hint: ", err->advice, false);
	return err->status == REEL_INVALID ? EXIT_USAGE : EXIT_FAILURE;
}

void warn(const char *format, ...)
{
	char text[4096];

	FORMAT_INTO(text, format);
	emit("perfreel: warning: ", text, false);
}

void say(const char *format, ...)
{
	char text[4096];

	FORMAT_INTO(text, format);
	emit("", text, false);
}

static void print_notice(void *context, enum notice_level level, const char *text)
{
	if (level > *(const enum notice_level *)context)
		return;
	emit(level == NOTICE_WARNING ? "perfreel: warning: " : "perfreel: ", text, false);
}

struct notices notices_up_to(enum notice_level level)
{
	static enum notice_level levels[] = { NOTICE_WARNING, NOTICE_INFO, NOTICE_DETAIL };

	return (struct notices){ .receive = print_notice, .context = &levels[level] };
}

bool status_is_shown(void)
{
	const char *terminal = getenv("TERM");

	return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

/* In the background, the terminal's last line belongs to another program, such as the shell. */
static bool is_in_background(void)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	return foreground > 0 && foreground != getpgrp();
}

void show_status(const char *format, ...)
{
	struct winsize window;
	char text[256];

	if (!status_is_shown() || is_in_background())
		return;
	FORMAT_INTO(text, format);
	/* A line that wraps cannot be erased. */
	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 1)
		text[MIN(window.ws_col - 1U, sizeof text - 1)] = 0;
	emit("", text, true);
}

void clear_status(void)
{
	if (atomic_exchange(&status_on_screen, false))
		write_all(STDERR_FILENO, ERASE_LINE, strlen(ERASE_LINE));
}

void show_progress(const char *action, uint64_t done_bytes, uint64_t total_bytes)
{
	static uint64_t due;
	uint64_t now = clock_ns(CLOCK_MONOTONIC_COARSE);

	due = due ?: now + PROGRESS_DELAY_NS;
	if (now < due)
		return;
	due = now + PROGRESS_INTERVAL_NS;
	if (total_bytes)
		show_status("%s: %.0f%% of %s", action, 100.0 * done_bytes / total_bytes,
			    describe_size(total_bytes).text);
	else
		show_status("%s: %s", action, describe_size(done_bytes).text);
}

static void report_progress(void *action, uint64_t done, uint64_t total)
{
	show_progress(action, done, total);
}

struct progress progress_of(const char *action)
{
	return (struct progress){ .report = report_progress, .context = (void *)action };
}
