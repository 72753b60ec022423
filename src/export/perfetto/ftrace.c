#include "export/perfetto/ftrace.h"

#include <sched.h>

#include "export/perfetto/packets.h"

enum { BUNDLE_SIZE = 16 * KIB };
enum { BUNDLE_CPU = 1, BUNDLE_EVENT = 2, BUNDLE_LOST = 3 };
enum {
	FTRACE_TIME = 1,
	FTRACE_TID = 2,
	FTRACE_SWITCH = 4,
	FTRACE_WAKING = 20, /* sched_wakeup, field 17, would give no waker */
	FTRACE_NEWTASK = 235,
	FTRACE_PROCESS_FREE = 240,
	FTRACE_GENERIC = 327,
};

/* The two messages that enclose an event's fields. */
struct open_event {
	size_t outer, inner;
};

static struct open_event begin_event(struct buffer *b, uint64_t time, int32_t tid, uint32_t kind)
{
	size_t outer = proto_begin(b, BUNDLE_EVENT);

	put_proto_number(b, FTRACE_TIME, time);
	put_proto_number(b, FTRACE_TID, MAX(tid, 0));
	return (struct open_event){ outer, proto_begin(b, kind) };
}

static void end_event(struct buffer *b, struct open_event event)
{
	proto_end(b, event.inner);
	proto_end(b, event.outer);
}

void put_tracepoint_value(struct buffer *b, struct value_fields numbers, const struct field *field,
			  const struct sample *fields)
{
	if (field->kind == FIELD_NUMBER)
		return put_proto_number(
			b, field->is_signed ? numbers.signed_number : numbers.unsigned_number,
			field_number(field, fields->raw, fields->raw_size));
	size_t text = proto_begin(b, numbers.string);

	put_field_value(b, field, fields->raw, fields->raw_size);
	proto_end(b, text);
}

void put_generic_event(struct buffer *b, const struct resolved_sample *sample,
		       const struct sample *fields)
{
	const struct tracepoint *tracepoint = sample->event->tracepoint;
	struct open_event event = begin_event(b, sample->time, sample->thread->tid, FTRACE_GENERIC);

	put_proto_string(b, 1, tracepoint ? tracepoint->name : sample->event->name);
	for (size_t i = tracepoint ? tracepoint->common_count : 0;
	     tracepoint && fields->raw_size && i < tracepoint->field_count; i++) {
		size_t field = proto_begin(b, 2);

		put_proto_string(b, 1, tracepoint->fields[i].name);
		put_tracepoint_value(b, (struct value_fields){ 3, 4, 5 }, &tracepoint->fields[i],
				     fields);
		proto_end(b, field);
	}
	end_event(b, event);
}

static void put_bundle(struct ftrace_writer *w, struct ftrace_cpu *cpu)
{
	size_t packet = begin_packet(w->out, 0, MAIN_SEQUENCE);
	size_t bundle = proto_begin(w->out, PACKET_FTRACE);

	put_proto_number(w->out, BUNDLE_CPU, cpu - w->cpus.items);
	put_proto_varint(w->out, BUNDLE_LOST, cpu->has_loss);
	put_bytes(w->out, cpu->events.data, cpu->events.size);
	proto_end(w->out, bundle);
	proto_end(w->out, packet);
	w->out->failed |= cpu->events.failed;
	cpu->events.size = cpu->has_loss = 0;
}

/* Events with no CPU go to the first. */
static struct ftrace_cpu *cpu_with_room(struct ftrace_writer *w, int32_t cpu_number)
{
	size_t index = cpu_number > 0 && cpu_number < MAX_SCHED_CPUS ? cpu_number : 0;

	if (!array_extend(&w->cpus, index + 1)) {
		w->out->failed = true;
		return NULL;
	}
	if (w->cpus.items[index].events.size >= BUNDLE_SIZE)
		put_bundle(w, &w->cpus.items[index]);
	return &w->cpus.items[index];
}

void ftrace_add_generic(struct ftrace_writer *w, int32_t cpu_number, struct cursor event)
{
	struct ftrace_cpu *cpu = cpu_with_room(w, cpu_number);

	if (cpu)
		put_bytes(&cpu->events, event.data, event.size);
}

void ftrace_see(struct ftrace_writer *w, int32_t cpu_number, int32_t tid, uint64_t time)
{
	struct ftrace_cpu *cpu = cpu_with_room(w, cpu_number);

	if (!cpu)
		return;
	cpu->last_time = time;
	if (cpu->seen != tid || !cpu->seen_since) {
		cpu->seen = tid;
		cpu->seen_since = time;
	}
}

/* Every event gives a task as a name, a tid and a priority, in consecutive fields. */
static void put_party(struct buffer *b, uint32_t first_field, const struct sched_party *party)
{
	if (*party->comm)
		put_proto_string(b, first_field, party->comm);
	put_proto_number(b, first_field + 1, MAX(party->tid, 0));
	put_proto_number(b, first_field + 2, party->prio);
}

static void put_switch(struct ftrace_cpu *cpu, uint64_t time, const struct sched_party *previous,
		       uint64_t state, const struct sched_party *next)
{
	struct open_event event = begin_event(&cpu->events, time, previous->tid, FTRACE_SWITCH);

	put_party(&cpu->events, 1, previous);
	put_proto_number(&cpu->events, 4, state);
	put_party(&cpu->events, 5, next);
	end_event(&cpu->events, event);
	cpu->current = MAX(next->tid, 0);
	memcpy(cpu->comm, next->comm, sizeof cpu->comm);
	cpu->has_current = true;
}

static void put_process_free(struct ftrace_cpu *cpu, const struct sched_event *exit)
{
	struct open_event event = begin_event(&cpu->events, exit->time, 0, FTRACE_PROCESS_FREE);

	put_party(&cpu->events, 1, &exit->task);
	end_event(&cpu->events, event);
}

/* A recording of some tasks lacks the switches that brought them back, and Perfetto needs each
 * switch to start from the task of the last. So one is added where the task was first seen. */
static void add_switch(struct ftrace_cpu *cpu, const struct sched_event *event)
{
	struct sched_party current = { .tid = cpu->current };
	bool is_unrecorded = event->task.tid == TASK_UNRECORDED;

	memcpy(current.comm, cpu->comm, sizeof current.comm);
	if (!is_unrecorded && cpu->has_current && cpu->current != event->task.tid)
		put_switch(cpu,
			   cpu->seen == event->task.tid && cpu->seen_since ? cpu->seen_since
									   : event->time,
			   &current, TASK_INTERRUPTIBLE, &event->task);
	put_switch(cpu, event->time, is_unrecorded ? &current : &event->task,
		   is_unrecorded && cpu->current ? TASK_INTERRUPTIBLE : event->state,
		   &event->other);
	cpu->seen_since = 0;
}

static void put_waking(struct buffer *b, const struct sched_event *wakeup)
{
	struct open_event event = begin_event(b, wakeup->time, wakeup->other.tid, FTRACE_WAKING);

	put_party(b, 1, &wakeup->task);
	put_proto_number(b, 5, wakeup->target_cpu);
	end_event(b, event);
}

static void put_new_task(struct buffer *b, const struct sched_event *fork)
{
	struct open_event event = begin_event(b, fork->time, fork->other.tid, FTRACE_NEWTASK);

	put_proto_number(b, 1, fork->task.tid);
	put_proto_string(b, 2, fork->task.comm);
	put_proto_number(b, 3, fork->task.tid == fork->task.pid ? 0 : CLONE_THREAD);
	end_event(b, event);
}

/* What ran during a loss is unknown, so no task's slice may span it. */
static void add_loss(struct ftrace_writer *w, struct ftrace_cpu *cpu,
		     const struct sched_event *loss)
{
	struct sched_event idle = { .time = MAX(cpu->last_time, 1),
				    .task.tid = TASK_UNRECORDED,
				    .other.tid = TASK_UNRECORDED };

	if (cpu->current && loss->cpu >= 0)
		add_switch(cpu, &idle);
	put_bundle(w, cpu);
	cpu->has_loss = true;
}

void ftrace_add(struct ftrace_writer *w, const struct sched_event *event)
{
	struct ftrace_cpu *cpu = cpu_with_room(w, event->cpu);

	if (!cpu)
		return;
	if (event->action == SCHED_ACTION_SWITCH && event->cpu >= 0) {
		add_switch(cpu, event);
		cpu->last_time = event->time;
	} else if (event->action == SCHED_ACTION_WAKEUP) {
		put_waking(&cpu->events, event);
	} else if (event->action == SCHED_ACTION_FORK && event->is_live && event->task.tid > 0) {
		put_new_task(&cpu->events, event);
	} else if (event->action == SCHED_ACTION_EXIT && event->task.tid > 0) {
		put_process_free(cpu, event);
	} else if (event->action == SCHED_ACTION_LOST) {
		add_loss(w, cpu, event);
	}
}

void ftrace_flush(struct ftrace_writer *w)
{
	array_for (cpu, &w->cpus)
		if (cpu->events.size || cpu->events.failed || cpu->has_loss)
			put_bundle(w, cpu);
}

void ftrace_free(struct ftrace_writer *w)
{
	array_for (cpu, &w->cpus)
		buffer_free(&cpu->events);
	array_free(&w->cpus);
}
