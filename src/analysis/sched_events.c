#include "analysis/sched_events.h"

#include "format/offcpu_events.h"
#include "format/sideband.h"

enum { DEFAULT_PRIO = 120 };

static enum sched_action action_of_event(const struct stream_event *event, enum sched_kind kind)
{
	static const enum sched_action actions[] = {
		[SCHED_KIND_SWITCH] = SCHED_ACTION_SWITCH,
		[SCHED_KIND_WAKING] = SCHED_ACTION_WAKEUP,
		[SCHED_KIND_WAKEUP] = SCHED_ACTION_WAKEUP,
		[SCHED_KIND_WAKEUP_NEW] = SCHED_ACTION_WAKEUP,
		[SCHED_KIND_MIGRATE] = SCHED_ACTION_MIGRATE,
		[SCHED_KIND_RUNTIME] = SCHED_ACTION_RUNTIME,
		[SCHED_KIND_FORK] = SCHED_ACTION_NONE,
	};

	if (event_name_matches(event->name, OFF_CPU_EVENT))
		return SCHED_ACTION_STACK;
	if (strcmp(event->name, OFF_CPU_DISK_EVENT) == 0)
		return SCHED_ACTION_DISK_MARK;
	if (strcmp(event->name, OFF_CPU_WAKER_EVENT) == 0 || !event->is_selected ||
	    !(event->attr.sample_type & PERF_SAMPLE_RAW))
		return SCHED_ACTION_NONE;
	return actions[kind];
}

/* sched_wakeup tells of the same wakeups as sched_waking, but later and not in the waker. */
static void prefer_waking(struct sched_decoder *decoder)
{
	bool has_waking = false;

	array_for (source, &decoder->by_event)
		has_waking |= source->action && source->format.kind == SCHED_KIND_WAKING;
	array_for (source, &decoder->by_event)
		if (has_waking && source->format.kind == SCHED_KIND_WAKEUP)
			source->action = SCHED_ACTION_NONE;
}

bool sched_decoder_bind(struct sched_decoder *decoder, const event_list *events,
			struct reel_error *err)
{
	while (decoder->by_event.count < events->count) {
		const struct stream_event *event = events->items[decoder->by_event.count];
		struct sched_source source = { .format = sched_format_of(event->tracepoint) };

		source.action = action_of_event(event, source.format.kind);
		decoder->has_tracepoint |= source.action == SCHED_ACTION_SWITCH;
		decoder->has_wakeups |= source.action == SCHED_ACTION_WAKEUP;
		decoder->has_runtimes |= source.action == SCHED_ACTION_RUNTIME;
		decoder->has_stack_event |= source.action == SCHED_ACTION_STACK;
		decoder->has_switch_records |= event->attr.context_switch;
		if (!array_push(&decoder->by_event, source))
			return fail_no_memory(err);
	}
	prefer_waking(decoder);
	return true;
}

void sched_decoder_free(struct sched_decoder *decoder)
{
	array_free(&decoder->by_event);
}

static void set_comm(struct sched_party *party, const void *comm, size_t size)
{
	memcpy(party->comm, comm, MIN(size, TASK_COMM_SIZE - 1));
}

/* The name is there only if the stream follows threads. */
static void name_party(struct sched_party *party, int32_t pid, int32_t tid,
		       const struct thread *thread)
{
	*party = (struct sched_party){ tid, MAX(pid, 0), DEFAULT_PRIO };
	if (thread->is_named && thread->tid == tid)
		set_comm(party, thread->comm, strlen(thread->comm));
}

static void read_party(struct sched_party *party, const struct sample *fields,
		       const struct field *comm, const struct field *tid, const struct field *prio)
{
	party->tid = sched_number(tid, fields->raw, fields->raw_size);
	party->pid = party->tid == fields->tid ? fields->pid : 0;
	party->prio = sched_number(prio, fields->raw, fields->raw_size);
	/* The kernel pads a fixed name with zeros, so it needs no search for its end. */
	if (likely(comm->place == FIELD_FIXED && comm->size == TASK_COMM_SIZE &&
		   (uint64_t)comm->offset + TASK_COMM_SIZE <= fields->raw_size))
		return set_comm(party, fields->raw + comm->offset, TASK_COMM_SIZE);
	struct field_bytes name = field_text(comm, fields->raw, fields->raw_size);

	set_comm(party, name.data, name.size);
}

/* In parts, because GCC clears a struct of this size with a slow `rep stos`. */
static void start_event(struct sched_event *event, const struct resolved_sample *sample,
			enum sched_action action)
{
	event->time = sample->time;
	event->state = 0;
	event->cpu = sample->cpu < MAX_SCHED_CPUS ? MAX(sample->cpu, -1) : -1;
	event->action = action;
	event->task = event->other = (struct sched_party){ 0 };
}

bool sched_decode_sample(const struct sched_decoder *decoder, const struct resolved_sample *sample,
			 const struct sample *fields, struct sched_event *event)
{
	const struct sched_source *source = &decoder->by_event.items[sample->event->id];
	const struct sched_format *format = &source->format;

	start_event(event, sample, source->action);
	if (source->action == SCHED_ACTION_STACK || source->action == SCHED_ACTION_DISK_MARK) {
		name_party(&event->task, fields->pid, fields->tid, sample->thread);
		return true;
	}
	if (!source->action)
		return false;
	read_party(&event->task, fields, &format->comm, &format->pid, &format->prio);
	if (source->action == SCHED_ACTION_SWITCH) {
		read_party(&event->other, fields, &format->next_comm, &format->next_pid,
			   &format->next_prio);
		event->state = sched_number(&format->state, fields->raw, fields->raw_size);
	} else if (source->action == SCHED_ACTION_RUNTIME) {
		event->runtime = sched_number(&format->runtime, fields->raw, fields->raw_size);
	} else {
		/* An exiting task's sample has no tid, and in a pid namespace it has another. */
		int32_t tid = sched_number(&format->common_pid, fields->raw, fields->raw_size);

		name_party(&event->other, tid == fields->tid ? fields->pid : 0, tid,
			   sample->thread);
		event->orig_cpu = sched_number(&format->orig_cpu, fields->raw, fields->raw_size);
		event->target_cpu = sched_number(&format->cpu, fields->raw, fields->raw_size);
	}
	return true;
}

static bool decode_task(const struct resolved_sample *sideband, struct sched_event *event)
{
	const struct record *record = sideband->record;
	struct task_record task;

	start_event(event, sideband,
		    record->type == RECORD_FORK ? SCHED_ACTION_FORK : SCHED_ACTION_EXIT);
	if (!task_decode(record, &task))
		return false;
	/* A child starts with the name of the thread that forks. */
	name_party(&event->task, 0, sideband->thread->tid, sideband->thread);
	event->task.tid = task.tid;
	event->task.pid = task.pid;
	event->other = (struct sched_party){ .tid = task.parent_tid, .pid = task.parent_pid };
	event->is_live = !(record->misc & PERF_RECORD_MISC_FORK_EXEC) && sideband->time;
	return true;
}

bool sched_decode_sideband(const struct resolved_sample *sideband, struct sched_event *event)
{
	const struct record *record = sideband->record;
	struct comm_record comm;
	struct sample id;

	switch (record->type) {
	case RECORD_SWITCH:
	case RECORD_SWITCH_CPU_WIDE:
		start_event(event, sideband,
			    record->misc & PERF_RECORD_MISC_SWITCH_OUT ? SCHED_ACTION_SWITCH_OUT
								       : SCHED_ACTION_SWITCH_IN);
		if (!record->event || !sample_id_decode(record, &id))
			return false;
		name_party(&event->task, id.pid, id.tid, sideband->thread);
		event->state = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT
				       ? TASK_PREEMPTED
				       : TASK_INTERRUPTIBLE;
		return event->task.tid > 0;
	case RECORD_COMM:
		start_event(event, sideband, SCHED_ACTION_COMM);
		if (!comm_decode(record, &comm))
			return false;
		event->task = (struct sched_party){ comm.tid, comm.pid, DEFAULT_PRIO };
		event->is_live = comm.is_exec && sideband->time;
		set_comm(&event->task, comm.name, strlen(comm.name));
		return true;
	case RECORD_FORK:
	case RECORD_EXIT:
		return decode_task(sideband, event);
	case RECORD_LOST:
		start_event(event, sideband, SCHED_ACTION_LOST);
		return lost_decode(record, &event->lost);
	default:
		return false;
	}
}

static void enter(struct run_queue *queue, const struct sched_event *event,
		  struct sched_event *whole)
{
	if (queue->is_known && queue->current == event->task.tid)
		return;
	*whole = (struct sched_event){ .time = event->time,
				       .cpu = event->cpu,
				       .action = SCHED_ACTION_SWITCH,
				       .task.tid = TASK_UNRECORDED,
				       .other = event->task };
	*queue = (struct run_queue){ .current = event->task.tid, .is_known = true };
}

/* A task that is not the current one is not leaving: a rotated file restates its wait. */
static void leave(struct run_queue *queue, const struct sched_event *event, uint64_t state,
		  struct sched_event *whole)
{
	if (queue->is_known && queue->current != event->task.tid)
		return;
	*whole = (struct sched_event){
		.time = event->time,
		.cpu = event->cpu,
		.action = SCHED_ACTION_SWITCH,
		.state = state == TASK_INTERRUPTIBLE && queue->disk_waiter == event->task.tid
				 ? TASK_UNINTERRUPTIBLE
				 : state,
		.task = event->task,
		.other.tid = TASK_UNRECORDED,
	};
	*queue = (struct run_queue){ .current = TASK_UNRECORDED, .is_known = true };
}

bool run_queues_follow(struct run_queues *queues, const struct sched_decoder *decoder,
		       const struct sched_event *event, struct sched_event *whole)
{
	bool has_only_records = decoder->has_switch_records && !decoder->has_tracepoint;

	whole->action = SCHED_ACTION_NONE;
	if (event->cpu < 0) {
		queues->switches_without_cpu += event->action == SCHED_ACTION_SWITCH ||
						event->action == SCHED_ACTION_SWITCH_OUT;
		return true;
	}
	if (!array_extend(&queues->by_cpu, (size_t)event->cpu + 1))
		return false;
	struct run_queue *queue = &queues->by_cpu.items[event->cpu];

	if (event->action == SCHED_ACTION_SWITCH)
		*queue = (struct run_queue){ .current = event->other.tid, .is_known = true };
	else if (event->action == SCHED_ACTION_LOST)
		*queue = (struct run_queue){ 0 };
	else if (event->action == SCHED_ACTION_DISK_MARK)
		queue->disk_waiter = event->task.tid;
	else if (event->action == SCHED_ACTION_SWITCH_IN ||
		 (event->action == SCHED_ACTION_COMM && event->is_live && has_only_records))
		enter(queue, event, whole);
	else if (event->action == SCHED_ACTION_SWITCH_OUT && !decoder->has_tracepoint)
		leave(queue, event, event->state, whole);
	else if (event->action == SCHED_ACTION_EXIT && has_only_records && queue->is_known)
		leave(queue, event, EXIT_DEAD, whole);
	return true;
}

bool check_one_boot(const struct analysis *analysis, const char *user, struct reel_error *err)
{
	if (!analysis->inputs.has_several_boots)
		return true;
	fail(err, REEL_INVALID,
	     "%s shows the CPUs and tasks of one boot, and the inputs are of several", user);
	return advise(err, "name one machine's files, or choose a boot with --since and --until");
}
