/* Watches how the events' clock relates to the wall clock, and keeps the anchors that files need.
 */
#pragma once

#include <pthread.h>

#include "capture/options.h"
#include "format/wall_clock.h"

struct clock_log {
	/* Only the record loop uses these. */
	const struct record_options *options;
	int step_fd; /* becomes readable when the wall clock is set, or the machine resumes; or -1
		      */
	struct clock_anchor reading; /* the latest, whether or not it became an anchor */
	uint64_t raw_time;	     /* of that reading, on CLOCK_MONOTONIC_RAW */
	uint64_t exact_time;	     /* of the latest reading that was no estimate */
	uint64_t announced_time;     /* of the last anchor that a round has carried */
	bool has_warned;

	pthread_mutex_t lock;
	struct wall_clock clock;
};

#define CLOCK_LOG_NONE ((struct clock_log){ .step_fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER })

/* Call this before the rings are mapped: they may use up the locked memory that a reading needs. */
bool clock_log_start(struct clock_log *log, const struct record_options *options,
		     struct reel_error *err);
void clock_log_free(struct clock_log *log);

/* Call this about twice a second, and at once when step_fd is readable. */
bool clock_log_update(struct clock_log *log, bool is_step_fd_ready, struct reel_error *err);
/* Appends an EXT_ANCHORS record, and returns true, if there are anchors that none has had. */
bool clock_log_announce(struct clock_log *log, struct buffer *b);

/* The rest is thread-safe. */

/* Appends the CLOCK_DATA of a file whose first sample is at `time`, or has none yet if that is 0.
 * Appends nothing if the clock could not be read. */
void clock_log_put_feature(struct clock_log *log, uint64_t time, struct buffer *b);
/* Drops the anchors that only records before `time` need. */
void clock_log_forget(struct clock_log *log, uint64_t time);
