/* Selects the fields that `script` shows for each event (-F). */
#pragma once

#include "analysis/sample.h"

/* The last column is the PERF_SAMPLE_* bits of which the event needs at least one, or 0. */
#define SCRIPT_FIELDS(X)                                      \
	X(COMM, "comm", 0)                                    \
	X(TID, "tid", PERF_SAMPLE_TID)                        \
	X(PID, "pid", PERF_SAMPLE_TID)                        \
	X(TIME, "time", PERF_SAMPLE_TIME)                     \
	X(TOD, "tod", PERF_SAMPLE_TIME)                       \
	X(CPU, "cpu", PERF_SAMPLE_CPU)                        \
	X(MISC, "misc", 0)                                    \
	X(PERIOD, "period", 0)                                \
	X(EVENT, "event", 0)                                  \
	X(TRACE, "trace", 0)                                  \
	X(IP, "ip", PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN)   \
	X(SYM, "sym", 0)                                      \
	X(SYMOFF, "symoff", 0)                                \
	X(DSO, "dso", 0)                                      \
	X(DSOFF, "dsoff", 0)                                  \
	X(SRCLINE, "srcline", 0)                              \
	X(ADDR, "addr", PERF_SAMPLE_ADDR)                     \
	X(DATA_SRC, "data_src", PERF_SAMPLE_DATA_SRC)         \
	X(WEIGHT, "weight", PERF_SAMPLE_WEIGHT_TYPE)          \
	X(CGROUP, "cgroup", PERF_SAMPLE_CGROUP)               \
	X(IREGS, "iregs", PERF_SAMPLE_REGS_INTR)              \
	X(UREGS, "uregs", PERF_SAMPLE_REGS_USER)              \
	X(BRSTACK, "brstack", PERF_SAMPLE_BRANCH_STACK)       \
	X(BRSTACKSYM, "brstacksym", PERF_SAMPLE_BRANCH_STACK) \
	X(PHYS_ADDR, "phys_addr", PERF_SAMPLE_PHYS_ADDR)

enum {
#define X(name, ...) SHOW_##name##_BIT,
	SCRIPT_FIELDS(X)
#undef X
};

enum script_field {
#define X(name, ...) SHOW_##name = 1 << SHOW_##name##_BIT,
	SCRIPT_FIELDS(X)
#undef X
};

enum event_class { CLASS_HW, CLASS_SW, CLASS_TRACE, CLASS_RAW, CLASS_BREAK, CLASS_COUNT };

/* The fields that -F selected. A zeroed struct selects the defaults. */
struct field_choice {
	struct {
		bool replaces_defaults;
		uint32_t added, removed;
	} by_class[CLASS_COUNT];
};

/* Parses one -F argument: "comm,ip", "+pid,-period" or "trace:comm,trace". */
bool field_choice_parse(struct field_choice *choice, const char *text, struct reel_error *err);
/* Returns the fields that were requested explicitly, for any event class. */
uint32_t field_choice_named(const struct field_choice *choice);
/* Returns the fields to show for the event: the selected ones that it recorded. */
uint32_t field_choice_for(const struct field_choice *choice, const struct stream_event *event,
			  bool with_stacks);
/* Fails if a requested field was recorded by none of the selected events. For a branch stack, it
 * only warns. */
bool field_choice_check(const struct field_choice *choice, const event_list *events,
			const struct notices *notices, struct reel_error *err);
