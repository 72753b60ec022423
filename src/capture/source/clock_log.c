#include "capture/source/clock_log.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/timerfd.h>

#include "base/file.h"
#include "base/lock.h"
#include "base/system.h"
#include "capture/source/event_clock.h"
#include "format/encode.h"
#include "format/ext_record.h"

/* A reading that is this far from the last anchor's line becomes an anchor. Readers are then right
 * to twice this. */
#define TOLERANCE_NS (NS_PER_MS / 2)
/* perf's clock takes several system calls to read. In between, it is estimated from
 * CLOCK_MONOTONIC_RAW, which counts the same oscillator. */
#define MAX_ESTIMATED_NS (5 * NS_PER_SECOND)
/* How far a flight recorder's dump may reach beyond its window. */
#define DUMP_SLACK_NS (600 * NS_PER_SECOND)

static void read_boot_id(struct boot_id *boot)
{
	char text[64];
	const char *at = text;

	if (!read_line(AT_FDCWD, "/proc/sys/kernel/random/boot_id", text, sizeof text))
		return;
	for (size_t i = 0; i < sizeof boot->bytes && strspn(at, "0123456789abcdef") >= 2; i++) {
		boot->bytes[i] = strtoul((char[]){ at[0], at[1], 0 }, NULL, 16);
		at += 2 + (at[2] == '-');
	}
}

/* The timer never expires: it is there to be cancelled. Without it, a step is seen at the next
 * update. */
static int open_step_fd(void)
{
	const struct itimerspec never = { .it_value.tv_sec = INT64_MAX / NS_PER_SECOND };
	SCOPED_CLOSE int fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);

	return timerfd_settime(fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, NULL) == 0
		       ? move_fd(&fd)
		       : -1;
}

/* Only the record loop adds anchors, so the last one is still the last after the lock is dropped.
 */
static uint64_t deviation(struct clock_log *log, struct clock_anchor reading)
{
	GUARD(&log->lock);
	uint64_t expected = wall_clock_convert(&log->clock, reading.time);

	return MAX(expected, reading.wall) - MIN(expected, reading.wall);
}

static bool add_anchor(struct clock_log *log, struct clock_anchor anchor, struct reel_error *err)
{
	GUARD(&log->lock);

	if (!wall_clock_add(&log->clock, anchor))
		return fail_no_memory(err);
	wall_clock_thin(&log->clock);
	return true;
}

static bool take_reading(struct clock_log *log, struct clock_anchor reading, bool was_set,
			 struct reel_error *err)
{
	struct clock_anchor previous = log->reading;
	struct clock_anchor before_step = { reading.time - 1,
					    previous.wall + (reading.time - 1 - previous.time) };
	uint64_t error = deviation(log, reading);

	log->reading = reading;
	if (error <= TOLERANCE_NS)
		return true;
	/* A sudden change must not be spread over all the time since the last anchor. */
	if (previous.time && (was_set || error > 2 * TOLERANCE_NS) &&
	    !add_anchor(log, was_set ? before_step : previous, err))
		return false;
	return add_anchor(log, reading, err);
}

bool clock_log_start(struct clock_log *log, const struct record_options *options,
		     struct reel_error *err)
{
	const struct sampling_options *sampling = &options->sampling;

	log->options = options;
	log->clock.id = sampling->has_clock ? (uint32_t)sampling->clock : CLOCK_ID_PERF;
	read_boot_id(&log->clock.boot);
	log->step_fd = open_step_fd();
	struct clock_anchor reading = read_event_anchor(sampling);

	log->raw_time = clock_ns(CLOCK_MONOTONIC_RAW);
	log->announced_time = log->exact_time = reading.time;
	/* If perf events are refused, opening the real ones tells the user why. */
	return !reading.time || take_reading(log, reading, false, err);
}

void clock_log_free(struct clock_log *log)
{
	close_fd(&log->step_fd);
	wall_clock_free(&log->clock);
}

static void warn_of_failed_reading(struct clock_log *log)
{
	if (!log->has_warned)
		notify(&log->options->notices, NOTICE_WARNING,
		       "cannot read perf's clock: %m; times of day %s. Record with -k monotonic",
		       log->reading.time ? "may drift" : "are unknown");
	log->has_warned = true;
}

bool clock_log_update(struct clock_log *log, bool is_step_fd_ready, struct reel_error *err)
{
	const struct record_options *options = log->options;
	uint64_t expirations;
	bool was_set = is_step_fd_ready && read(log->step_fd, &expirations, sizeof expirations) < 0;
	struct clock_anchor raw = read_anchor(CLOCK_MONOTONIC_RAW);
	struct clock_anchor reading = { log->reading.time + (raw.time - log->raw_time), raw.wall };

	if (options->sampling.has_clock || deviation(log, reading) > TOLERANCE_NS ||
	    reading.time - log->exact_time > MAX_ESTIMATED_NS) {
		struct clock_anchor exact = read_event_anchor(&options->sampling);

		if (exact.time) {
			raw = read_anchor(CLOCK_MONOTONIC_RAW);
			raw.time -= raw.wall - exact.wall;
			reading = exact;
		} else {
			warn_of_failed_reading(log);
		}
		if (!exact.time && !log->reading.time)
			return true;
		log->exact_time = reading.time;
	}
	log->raw_time = raw.time;
	if (options->rotation.keep_ns && reading.time > options->rotation.keep_ns + DUMP_SLACK_NS)
		clock_log_forget(log, reading.time - options->rotation.keep_ns - DUMP_SLACK_NS);
	return take_reading(log, reading, was_set, err);
}

/* Returns how many anchors are no later than the time. */
static size_t count_until(const struct wall_clock *clock, uint64_t time)
{
	size_t count = clock->anchors.count;

	while (count && clock->anchors.items[count - 1].time > time)
		count--;
	return count;
}

bool clock_log_announce(struct clock_log *log, struct buffer *b)
{
	GUARD(&log->lock);
	size_t first = count_until(&log->clock, log->announced_time);

	if (first == log->clock.anchors.count)
		return false;
	size_t start = ext_record_begin(b, EXT_ANCHORS, 1);

	put_anchors(b, &log->clock, first);
	record_end(b, start);
	log->announced_time = wall_clock_last_time(&log->clock);
	return true;
}

void clock_log_put_feature(struct clock_log *log, uint64_t time, struct buffer *b)
{
	GUARD(&log->lock);

	if (log->clock.anchors.count)
		put_clock_data(b, &log->clock, time ?: wall_clock_last_time(&log->clock));
}

void clock_log_forget(struct clock_log *log, uint64_t time)
{
	GUARD(&log->lock);
	size_t until = count_until(&log->clock, time);
	struct clock_anchor *anchors = log->clock.anchors.items;

	if (until < 2)
		return;
	log->clock.anchors.count -= until - 1;
	memmove(anchors, anchors + until - 1, log->clock.anchors.count * sizeof *anchors);
}
