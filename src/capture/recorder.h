/* One recording, from opening its events to sealing its last file. */
#pragma once

#include "capture/options.h"

struct recorder;

/* Checks everything that can be checked, and opens the events. No command has run yet, and no file
 * has been touched. The options must outlive the recorder. */
struct recorder *recorder_open(struct record_options *options, struct reel_error *err);
/* On return, events are being recorded and the command is running. */
bool recorder_start(struct recorder *recorder, struct reel_error *err);
/* Records until the command or the target ends, a stop is requested, or something fails, and in
 * each case finishes the output. It may run on another thread than the one that opened the
 * recorder. */
bool recorder_run(struct recorder *recorder, struct reel_error *err);
/* Ends a command that is still running. Accepts NULL. */
void recorder_close(struct recorder *recorder);

/* These two may be called from any thread, or from a signal handler. */
void recorder_request_stop(struct recorder *recorder);
/* What SIGUSR2 means: an AUX snapshot, then a switch of file or a dump, as the options allow. */
void recorder_request_switch(struct recorder *recorder);

/* After recorder_run. */
struct record_totals recorder_totals(struct recorder *recorder);
/* As a shell gives it; -1 unless the command ended by itself. */
int recorder_command_status(const struct recorder *recorder);
