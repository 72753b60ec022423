/* The BPF program that reads Python frames, and its maps.
 *
 * A child inherits only the program that its parent's event had at the fork, so one must be
 * attached from the start. But loading ours takes far longer than the rest of starting a recording.
 * So events get a stub of five instructions, which jumps to the real program once that has been
 * loaded. */
#pragma once

#include "capture/options.h"
#include "capture/python/abi.h"
#include "events/plan.h"

struct python_program;

/* Before Linux 6.3, the program can match a stack to its sample only on CLOCK_MONOTONIC. This picks
 * that clock if it may be needed. Call it before making the plan. */
void python_program_choose_clock(struct record_options *options);

/* Leaves *program NULL if the plan has no use for one. If the stub cannot be loaded, the result
 * attaches nothing, and python_program_load() says why. */
bool python_program_open(struct python_program **program, const struct record_options *options,
			 const struct event_plan *plan, struct reel_error *err);
/* Accepts NULL. */
void python_program_close(struct python_program *program);

/* Whether the event's samples can have Python frames. */
bool python_program_suits(const struct planned_event *event);
/* Accepts a NULL program, and an event that does not suit it. */
void python_program_attach(const struct python_program *program, const struct planned_event *event,
			   int fd);

typedef void python_receiver(void *context, struct cursor message);

/* Any thread may call this, once. The rest need it to have succeeded. */
bool python_program_load(struct python_program *program, size_t ring_size, python_receiver *receive,
			 void *context, struct reel_error *err);
bool python_program_add_process(struct python_program *program, const struct python_exec *exec,
				const struct python_process *process);
/* From now on, each code object is described again, under a new id. */
void python_program_forget_code(struct python_program *program);
/* Passes the waiting messages to the receiver. */
void python_program_read(struct python_program *program);
