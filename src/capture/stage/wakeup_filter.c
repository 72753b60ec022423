#include "capture/stage/wakeup_filter.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/lock.h"
#include "capture/records.h"
#include "format/sample.h"
#include "tracepoint/sched.h"
#include "tracepoint/tracefs.h"

enum { PID_MAX_LIMIT = 1 << 22, NAME_SLOTS = 1024, COMM_SIZE = 16 };

struct known_name {
	int32_t tid;
	char comm[COMM_SIZE];
};

struct wakeup_filter {
	struct tracepoints *formats;
	struct sched_format waking;
	bool follows_tasks; /* else all tasks have sideband, and only switches show the target's */

	/* Of the latest tasks that were woken. A short-lived waker is gone from /proc by the time
	 * that its record is read, but it was probably woken itself. */
	pthread_mutex_t lock;
	struct known_name names[NAME_SLOTS];

	_Atomic uint64_t is_target[PID_MAX_LIMIT / 64]; /* by tid; few of its pages are touched */
};

static bool is_wakeup_event(const struct planned_event *event)
{
	return event->offcpu_role == OFFCPU_WAKEUP || event->offcpu_role == OFFCPU_WAKER;
}

bool wakeup_filter_open(struct wakeup_filter **filter, const struct event_plan *plan,
			const struct event_target *target, const struct event_sources *sources,
			struct reel_error *err)
{
	const struct planned_event *waking = NULL;
	SCOPED_BUFFER data = { 0 };

	array_for (event, &plan->events)
		waking = is_wakeup_event(event) ? event : waking;
	if (!waking || (target->kind == TARGET_CPUS && !target->options->cgroups &&
			!target->options->cpus.count))
		return true;
	const struct tracefs_event event = { waking->attr.config, waking->spec.tracepoint };
	struct wakeup_filter *f = *filter = NEW(struct wakeup_filter, err);

	if (!f || !put_tracing_data(&data, &event, 1, sources->tracefs, err) ||
	    !(f->formats = tracepoints_parse(cursor_over(data.data, data.size, false),
					     &(struct notices){ 0 }, err)))
		return false;
	f->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	f->follows_tasks = target->kind != TARGET_CPUS;
	f->waking = sched_format_of(tracepoint_of(f->formats, &waking->attr));
	return f->waking.kind ||
	       fail(err, REEL_UNSUPPORTED, "this kernel's sched_waking has no field 'pid'");
}

void wakeup_filter_free(struct wakeup_filter *filter)
{
	if (filter)
		tracepoints_free(filter->formats);
	free(filter);
}

static bool is_target(const struct wakeup_filter *filter, uint32_t tid)
{
	return tid < PID_MAX_LIMIT && filter->is_target[tid / 64] >> tid % 64 & 1;
}

static void set_target(struct wakeup_filter *filter, uint32_t tid, bool on)
{
	if (tid && tid < PID_MAX_LIMIT && is_target(filter, tid) != on) {
		if (on)
			filter->is_target[tid / 64] |= UINT64_C(1) << tid % 64;
		else
			filter->is_target[tid / 64] &= ~(UINT64_C(1) << tid % 64);
	}
}

void wakeup_filter_note(struct wakeup_filter *filter, const struct record *record)
{
	struct task_record task;
	struct comm_record comm;

	if (!filter || !filter->follows_tasks)
		return;
	if (record->type == RECORD_FORK && task_decode(record, &task))
		set_target(filter, task.tid, true);
	else if (record->type == RECORD_COMM && comm_decode(record, &comm))
		set_target(filter, comm.tid, true);
}

void wakeup_filter_reap(struct wakeup_filter *filter, const struct process_table *table,
			uint64_t before)
{
	if (!filter)
		return;
	map_for (entry, &table->tasks) {
		const struct task *task = entry->value.pointer;

		if (task->has_exited && task->exit_time < before)
			set_target(filter, task->thread->tid, false);
	}
}

static void remember_name(struct wakeup_filter *filter, int32_t tid, struct field_bytes comm)
{
	struct known_name *slot = &filter->names[(uint32_t)tid % NAME_SLOTS];
	GUARD(&filter->lock);

	*slot = (struct known_name){ .tid = tid };
	memcpy(slot->comm, comm.data, MIN(comm.size, COMM_SIZE - 1));
}

static bool find_name(struct wakeup_filter *filter, int32_t tid, char comm[COMM_SIZE + 1])
{
	const struct known_name *slot = &filter->names[(uint32_t)tid % NAME_SLOTS];
	char path[32];

	snprintf(path, sizeof path, "/proc/%d/comm", tid);
	if (read_line(AT_FDCWD, path, comm, COMM_SIZE + 1))
		return true;
	GUARD(&filter->lock);

	memcpy(comm, slot->comm, COMM_SIZE);
	return slot->tid == tid;
}

/* Each block names its own wakers, so that any rotated file or dump has them. It holds several
 * rings, so a later record may have an earlier time. */
static void name_waker(struct wakeup_filter *filter, const struct record_layout *layout,
		       const struct sample *sample, struct map *named, struct buffer *names)
{
	struct sample_id id = record_layout_sample_id(layout, 0);
	char comm[COMM_SIZE + 1];
	union map_value *since = sample->tid > 0 ? map_insert(named, sample->tid) : NULL;

	if (!since || (since->number && since->number <= sample->time) ||
	    !find_name(filter, sample->tid, comm))
		return;
	since->number = sample->time;
	id.pid = sample->pid;
	id.tid = sample->tid;
	id.cpu = sample->cpu;
	id.time = sample->time - 1;
	put_comm_record(names, &(struct comm_record){ id.pid, id.tid, .name = comm }, &id);
}

static void note_switches(struct wakeup_filter *filter, const struct record_layout *layout,
			  const struct block *block)
{
	size_t tid_from_end = sample_id_size(&layout->written[0].attr) - sizeof(int32_t);

	records_for (record, block->data, block->size)
		if (record.type == RECORD_SWITCH_CPU_WIDE)
			set_target(filter,
				   load_u32(record.bytes + record.size - tid_from_end, false),
				   true);
}

static bool keeps_record(struct wakeup_filter *filter, const struct record_layout *layout,
			 struct record *record, struct map *named, struct buffer *names)
{
	const struct sched_format *format = &filter->waking;
	struct sample sample;

	if (record->type != RECORD_SAMPLE)
		return true;
	record->event = record_layout_event_of(layout, record);
	if (!is_wakeup_event(&layout->plan->events.items[record->event->index]) ||
	    !sample_decode(record, &sample))
		return true;
	int32_t woken = sched_number(&format->pid, sample.raw, sample.raw_size);

	if (!is_target(filter, woken)) {
		if (filter->follows_tasks)
			remember_name(filter, woken,
				      field_text(&format->comm, sample.raw, sample.raw_size));
		return false;
	}
	if (!filter->follows_tasks || is_target(filter, sample.tid))
		return true;
	if (!sched_is_in_interrupt(format, sample.raw, sample.raw_size))
		name_waker(filter, layout, &sample, named, names);
	return true;
}

void wakeup_filter_apply(struct wakeup_filter *filter, const struct record_layout *layout,
			 struct block *block, struct buffer *names)
{
	SCOPED(map_free) struct map named = { 0 };
	size_t kept = 0;

	if (!filter)
		return;
	if (!filter->follows_tasks)
		note_switches(filter, layout, block);
	for (size_t at = 0, size; at < block->size; at += size) {
		struct record record = record_at(block->data + at);

		size = record.size;
		if (!keeps_record(filter, layout, &record, &named, names))
			continue;
		if (kept != at)
			memmove(block->data + kept, block->data + at, size);
		kept += size;
	}
	block->size = kept;
}
