/* What timehist knows of each task's runs, and its summary of them. */
#pragma once

#include "base/digits.h"
#include "view/sched/reader.h"
#include "view/sched/timehist.h"

enum { TASK_LABEL_WIDTH = 30, TASK_LABEL_ROOM = 96 };

struct task_runs {
	uint64_t left_at, ready_at, migrated_at; /* 0 if unknown */
	char state;				 /* in which it left */
	int32_t cpu;				 /* that it last left */

	uint64_t count, total, min, max, migrations;
	double squares; /* of the runs' lengths */
	uint64_t sleep, iowait, preempted, delay;

	unsigned renames; /* of the task, when the label was made */
	uint8_t label_size;
	char label[TASK_LABEL_ROOM]; /* "comm[tid/pid]", escaped */
};

typedef ARRAY(struct task_runs) task_runs_list;

/* Brings runs->label up to date. `scratch` is the output, so a failed allocation shows there. */
void label_task(struct task_runs *runs, const struct sched_task *task, struct buffer *scratch);

/* Milliseconds with three decimals, right-aligned, and a space. */
static inline void put_milliseconds(struct buffer *b, uint64_t ns, size_t whole_digits)
{
	uint8_t digits[DIGITS_ROOM];
	size_t size = write_decimal(digits, ns / NS_PER_MS) - digits;
	uint8_t *to = buffer_room(b, 3 * DIGITS_ROOM);

	if (!to)
		return;
	memset(to, ' ', DIGITS_ROOM);
	to += whole_digits - MIN(size, whole_digits);
	memcpy(to, digits, DIGITS_ROOM);
	to[size] = '.';
	to = write_decimal_digits(to + size + 1, ns % NS_PER_MS / 1000, 3);
	*to = ' ';
	b->size = to + 1 - b->data;
}

/* `span` is the time from the first switch to the last. */
void put_runs_summary(struct buffer *b, const struct timehist_options *options,
		      const struct sched_reader *reader, task_runs_list *runs, uint64_t span);
