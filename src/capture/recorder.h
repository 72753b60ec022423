/* One recording, from opening its events to sealing its last file. */
#pragma once

#include "capture/options.h"

struct recorder;

/* Validates the options and opens the events, without running the command or touching any file. The
 * options must outlive the recorder. */
struct recorder *recorder_open(struct record_options *options, struct reel_error *err);
/* On return, events are being recorded and the command is running. */
bool recorder_start(struct recorder *recorder, struct reel_error *err);
/* Records until the command or the target ends, a stop is requested, or something fails, and in
 * each case finishes the output. It may run on another thread than the one that opened the
 * recorder. */
bool recorder_run(struct recorder *recorder, struct reel_error *err);
/* Ends a command that is still running. Accepts NULL. */
void recorder_close(struct recorder *recorder);

/* These two are thread-safe and async-signal-safe. */
void recorder_request_stop(struct recorder *recorder);
/* Implements SIGUSR2: an AUX snapshot, then a file switch or a dump, as the options allow. */
void recorder_request_switch(struct recorder *recorder);

/* Call this after recorder_run(). */
struct record_totals recorder_totals(struct recorder *recorder);
/* Returns the exit status as a shell would give it, or -1 unless the command ended by itself. */
int recorder_command_status(const struct recorder *recorder);
