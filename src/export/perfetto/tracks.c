#include "export/perfetto/tracks.h"

#include <stdio.h>

#include "export/perfetto/packets.h"

enum { TRACK_UUID = 1, TRACK_NAME = 2, TRACK_THREAD = 4, TRACK_PARENT = 5, TRACK_COUNTER = 8 };
enum { MARK_ARGUMENT = 4, MARK_TYPE = 9, MARK_TRACK = 11, MARK_NAME = 23, MARK_VALUE = 30 };
enum { ARGUMENT_UNSIGNED = 3, ARGUMENT_SIGNED = 4, ARGUMENT_STRING = 6, ARGUMENT_NAME = 10 };
enum mark_type { MARK_BEGIN = 1, MARK_END = 2, MARK_INSTANT = 3, MARK_COUNT = 4 };

enum { MIN_EXITS_FOR_REAP = 1024 };

struct counter_track {
	uint64_t uuid, total;
};

static void put_stack_argument(struct buffer *b, const struct stack *stack)
{
	size_t argument = proto_begin(b, MARK_ARGUMENT);

	put_proto_string(b, ARGUMENT_NAME, "stack");
	size_t text = proto_begin(b, ARGUMENT_STRING);

	for (uint32_t i = 0; i < stack->depth; i++) {
		const struct function *function = stack->frames[i]->function;

		put_text(b, i ? "\n" : "");
		put_text(b, function ? function->name : "[unknown]");
	}
	proto_end(b, text);
	proto_end(b, argument);
}

void put_mark_body(struct buffer *b, const struct resolved_sample *sample,
		   const struct sample *fields)
{
	const struct value_fields numbers = { ARGUMENT_STRING, ARGUMENT_SIGNED, ARGUMENT_UNSIGNED };
	const struct tracepoint *tracepoint = sample->event->tracepoint;

	put_proto_string(b, MARK_NAME, sample->event->name);
	for (size_t i = tracepoint ? tracepoint->common_count : 0;
	     tracepoint && fields->raw_size && i < tracepoint->field_count; i++) {
		size_t argument = proto_begin(b, MARK_ARGUMENT);

		put_proto_string(b, ARGUMENT_NAME, tracepoint->fields[i].name);
		put_tracepoint_value(b, numbers, &tracepoint->fields[i], fields);
		proto_end(b, argument);
	}
	if (sample->stack.depth)
		put_stack_argument(b, &sample->stack);
}

void put_wait_body(struct buffer *b, const struct stack *stack)
{
	size_t name = proto_begin(b, MARK_NAME);

	put_text(b, "wait");
	for (uint32_t i = stack->depth; i-- > 0;)
		if (stack->frames[i]->text_size) {
			put_text(b, ": ");
			put_bytes(b, stack->frames[i]->text, stack->frames[i]->text_size);
			break;
		}
	proto_end(b, name);
	put_stack_argument(b, stack);
}

/* Perfetto names a process by its first argument. */
static void put_process_entry(struct buffer *b, const struct thread_track *track)
{
	const struct thread *thread = track->thread;
	const char *words = thread->cmdline ? cmdline_text(thread->cmdline) : thread->comm;
	size_t first = thread->cmdline ? strcspn(words, " ") : strlen(words);
	size_t process = proto_begin(b, 1);

	put_proto_number(b, 1, thread->pid);
	put_proto_varint(b, 2, MAX(track->parent_pid, 0));
	put_proto_bytes(b, 3, words, first);
	if (words[first])
		put_proto_string(b, 3, words + first + 1);
	proto_end(b, process);
}

static void put_tree_entries(struct buffer *b, const struct thread_track *track, uint64_t time)
{
	const struct thread *thread = track->thread;
	size_t packet = begin_packet(b, time, MAIN_SEQUENCE);
	size_t tree = proto_begin(b, PACKET_PROCESS_TREE);

	if (thread->pid == thread->tid && thread->is_named)
		put_process_entry(b, track);
	size_t entry = proto_begin(b, 2);

	put_proto_number(b, 1, thread->tid);
	if (thread->is_named)
		put_proto_string(b, 2, thread->comm);
	put_proto_number(b, 3, thread->pid);
	proto_end(b, entry);
	proto_end(b, tree);
	proto_end(b, packet);
}

static struct thread_track *add_thread_track(struct thread_tracks *t, int32_t tid)
{
	union map_value *slot = map_insert(&t->by_tid, tid);

	if (slot && (slot->pointer = calloc(1, sizeof(struct thread_track))))
		return slot->pointer;
	map_remove(&t->by_tid, tid);
	t->out->failed = true;
	return NULL;
}

struct thread_track *track_of_thread(struct thread_tracks *t, const struct thread *thread,
				     uint64_t time)
{
	if (thread->tid <= 0 || thread->pid <= 0)
		return NULL;
	struct thread_track *track =
		map_pointer(&t->by_tid, thread->tid) ?: add_thread_track(t, thread->tid);

	if (!track)
		return NULL;
	track->last_time = time;
	if (likely(track->thread == thread) || (track->has_exited && track->thread))
		return track;
	thread_put(track->thread);
	track->thread = thread_get((struct thread *)thread);
	put_tree_entries(t->out, track, time);
	return track;
}

/* With a thread, it is that thread's track. With a parent, it is a counter. */
static uint64_t describe_track(struct thread_tracks *t, const char *name,
			       const struct thread *thread, uint64_t parent)
{
	struct buffer *b = t->out;
	size_t packet = begin_packet(b, 0, MAIN_SEQUENCE), track = proto_begin(b, PACKET_TRACK);

	put_proto_number(b, TRACK_UUID, ++t->last_uuid);
	if (name)
		put_proto_string(b, TRACK_NAME, name);
	if (thread) {
		size_t ids = proto_begin(b, TRACK_THREAD);

		put_proto_number(b, 1, thread->pid);
		put_proto_number(b, 2, thread->tid);
		proto_end(b, ids);
	}
	put_proto_varint(b, TRACK_PARENT, parent);
	if (parent)
		proto_end(b, proto_begin(b, TRACK_COUNTER));
	proto_end(b, track);
	proto_end(b, packet);
	return t->last_uuid;
}

static uint64_t uuid_of(struct thread_tracks *t, struct thread_track *track)
{
	return track->uuid = track->uuid ?: describe_track(t, NULL, track->thread, 0);
}

static void put_mark(struct buffer *b, uint64_t time, uint64_t uuid, enum mark_type type,
		     const void *body, size_t size)
{
	size_t packet = begin_packet(b, MAX(time, 1), MAIN_SEQUENCE);
	size_t mark = proto_begin(b, PACKET_TRACK_EVENT);

	put_proto_number(b, MARK_TYPE, type);
	put_proto_number(b, MARK_TRACK, uuid);
	put_bytes(b, body, size);
	proto_end(b, mark);
	proto_end(b, packet);
}

void track_add_mark(struct thread_tracks *t, struct thread_track *track, uint64_t time,
		    struct cursor body)
{
	put_mark(t->out, time, uuid_of(t, track), MARK_INSTANT, body.data, body.size);
}

void track_add_count(struct thread_tracks *t, struct thread_track *track,
		     const struct resolved_sample *sample)
{
	if ((t->out->failed |= !array_extend(&track->counters, sample->event->index + 1)))
		return;
	struct counter_track *counter = &track->counters.items[sample->event->index];

	if (!counter->uuid)
		counter->uuid = describe_track(t, sample->event->name, NULL, uuid_of(t, track));
	t->body.size = 0;
	put_proto_number(&t->body, MARK_VALUE, counter->total += sample->weight);
	put_mark(t->out, sample->time, counter->uuid, MARK_COUNT, t->body.data, t->body.size);
	t->out->failed |= t->body.failed;
}

void track_end_wait(struct thread_tracks *t, struct thread_track *track, uint64_t time)
{
	if (track->is_waiting)
		put_mark(t->out, time, track->uuid, MARK_END, NULL, 0);
	track->is_waiting = false;
}

/* One that is waiting already has its wait restated by a rotated file. */
static void begin_track_wait(struct thread_tracks *t, struct thread_track *track,
			     const struct sched_event *event)
{
	struct buffer *body = &track->next_wait;

	if (body->size && !track->is_waiting &&
	    event->state & (TASK_REPORT_MASK & ~EXIT_DEAD & ~EXIT_ZOMBIE)) {
		put_mark(t->out, event->time, uuid_of(t, track), MARK_BEGIN, body->data,
			 body->size);
		track->is_waiting = true;
	}
	t->out->failed |= body->failed;
	body->size = 0;
}

static void free_thread_track(struct thread_track *track)
{
	thread_put(track->thread);
	buffer_free(&track->next_wait);
	array_free(&track->counters);
	free(track);
}

static void put_loss(struct thread_tracks *t, const struct sched_event *loss)
{
	char name[64];

	snprintf(name, sizeof name, "lost %" PRIu64 " events", loss->lost);
	t->loss_uuid = t->loss_uuid ?: describe_track(t, "lost events", NULL, 0);
	t->body.size = 0;
	put_proto_string(&t->body, MARK_NAME, name);
	size_t argument = proto_begin(&t->body, MARK_ARGUMENT);

	put_proto_string(&t->body, ARGUMENT_NAME, "cpu");
	put_proto_number(&t->body, ARGUMENT_SIGNED, loss->cpu);
	proto_end(&t->body, argument);
	put_mark(t->out, loss->time, t->loss_uuid, MARK_INSTANT, t->body.data, t->body.size);
	t->out->failed |= t->body.failed;
}

/* A thread still runs for a while after its EXIT, and Perfetto would take any later event for a new
 * thread's. So its end is written late, with the time of its last event. */
static void retire_track(struct thread_tracks *t, int32_t tid, struct thread_track *track)
{
	track_end_wait(t, track, track->last_time);
	ftrace_add(t->ftrace, &(struct sched_event){ .time = track->last_time + 1,
						     .action = SCHED_ACTION_EXIT,
						     .task.tid = tid });
	map_remove(&t->by_tid, tid);
	free_thread_track(track);
}

static void retire_exited(struct thread_tracks *t, uint64_t before)
{
	for (struct map_entry *entry = map_next(&t->by_tid, NULL); entry;) {
		struct thread_track *track = entry->value.pointer;

		if (track->has_exited && track->last_time < before) {
			/* Removal may pull a later entry into this slot. */
			retire_track(t, entry->key, track);
			if (entry->key)
				continue;
		}
		entry = map_next(&t->by_tid, entry);
	}
	t->exits_since_reap = 0;
}

/* Perfetto takes another parent for another process, so a restated fork changes nothing. */
static void follow_fork(struct thread_tracks *t, struct thread_track *track,
			const struct sched_event *fork)
{
	if (fork->task.tid <= 0 || (track && !fork->is_live))
		return;
	if (track) {
		track->last_time = MIN(track->last_time, fork->time - 2);
		retire_track(t, fork->task.tid, track);
	}
	if ((track = add_thread_track(t, fork->task.tid)))
		track->parent_pid = fork->other.pid;
}

void tracks_follow(struct thread_tracks *t, const struct sched_event *event)
{
	struct thread_track *track = map_pointer(&t->by_tid, event->task.tid);
	struct thread_track *next = event->action == SCHED_ACTION_SWITCH
					    ? map_pointer(&t->by_tid, event->other.tid)
					    : NULL;

	if (event->action == SCHED_ACTION_FORK)
		return follow_fork(t, track, event);
	if (event->action == SCHED_ACTION_LOST)
		return put_loss(t, event);
	if (next)
		track_end_wait(t, next, event->time);
	if (!track)
		return;
	track->last_time = MAX(track->last_time, event->time);
	if (event->action == SCHED_ACTION_SWITCH || event->action == SCHED_ACTION_SWITCH_OUT)
		begin_track_wait(t, track, event);
	if (event->action == SCHED_ACTION_SWITCH_IN || event->action == SCHED_ACTION_EXIT)
		track_end_wait(t, track, event->time);
	if (event->action != SCHED_ACTION_EXIT)
		return;
	track->has_exited = true;
	if (++t->exits_since_reap > MIN_EXITS_FOR_REAP + t->by_tid.count / 4)
		retire_exited(t, process_reap_cutoff(event->time));
}

void tracks_finish(struct thread_tracks *t, uint64_t time)
{
	retire_exited(t, UINT64_MAX);
	map_for (entry, &t->by_tid)
		track_end_wait(t, entry->value.pointer, time);
}

void tracks_free(struct thread_tracks *t)
{
	map_for (entry, &t->by_tid)
		free_thread_track(entry->value.pointer);
	map_free(&t->by_tid);
	buffer_free(&t->body);
}
