#include "view/sched/reader.h"

#include <stdio.h>

#include "analysis/sample_stream.h"
#include "format/feature_values.h"

/* The kernel reports a loss only once it has ended. By then other CPUs' events of that time have
 * been read, so events are held back for a while, to be marked as unsure. */
enum { HELD_FOR_EACH_CPU = 1 << 13, MAX_HELD = 1 << 20 };

struct held_event {
	struct sched_event event;
	const char *stack;
	uint64_t loss_ends; /* not 0 if events are missing from here until then */
};

struct cpu_events {
	uint64_t after_last; /* the number of the event that follows its latest */
	struct sched_task *idle;
	const char *stack; /* from the off-cpu sample that precedes a switch record */
};

struct sched_reader {
	struct analysis *analysis;
	struct sample_stream *stream;
	struct sched_decoder decoder;
	unsigned max_stack;
	struct cursor text;
	bool has_ended, failed;

	struct held_event *held;
	uint64_t mask, taken, given;
	struct run_queues queues;
	ARRAY(struct cpu_events) cpus;
	struct intern stacks;

	struct map by_tid;
	sched_task_list tasks;
	struct arena storage;
	uint64_t whole_since;
	struct sched_totals totals;
};

void sched_prepare(struct analysis_options *options)
{
	options->with_off_cpu_event = options->no_inline = options->shows_sideband = true;
}

static bool bind_sched_events(void *reader, const event_list *events, struct reel_error *err)
{
	return sched_decoder_bind(&((struct sched_reader *)reader)->decoder, events, err);
}

static bool is_never_shown(void *reader, const struct stream_event *event)
{
	enum sched_action action =
		sched_action_of(&((struct sched_reader *)reader)->decoder, event);

	return !event->has_stacks ||
	       (action != SCHED_ACTION_SWITCH && action != SCHED_ACTION_STACK);
}

static void format_function(UNUSED void *reader, const struct frame *frame, struct buffer *out)
{
	const char *name = frame->function ? frame->function->name : "[unknown]";

	if (strcmp(name, "schedule") != 0 && strcmp(name, "__schedule") != 0 &&
	    strcmp(name, "preempt_schedule") != 0)
		put_name(out, name);
}

/* The text of an event is its struct, and then its stack as a string. */
static void format_sched_sample(void *context, const struct resolved_sample *sample,
				const struct sample_details *details, struct buffer *out)
{
	enum { SCHEDULER_FRAMES = 2 };
	const struct sched_reader *r = context;
	struct sched_event event;

	if (!sched_decode_sample(&r->decoder, sample, details->fields, &event))
		return;
	put_bytes(out, &event, sizeof event);
	size_t start = out->size;

	for (size_t i = 0; i < MIN(sample->stack.depth, (size_t)r->max_stack + SCHEDULER_FRAMES);
	     i++) {
		const struct frame *frame = sample->stack.frames[i];

		if (frame->text_size && out->size > start)
			put_text(out, " <- ");
		put_bytes(out, frame->text, frame->text_size);
	}
	put_u8(out, 0);
}

static void format_sched_sideband(UNUSED void *reader, const struct resolved_sample *sideband,
				  struct buffer *out)
{
	struct sched_event event;

	if (!sched_decode_sideband(sideband, &event))
		return;
	put_bytes(out, &event, sizeof event);
	put_u8(out, 0);
}

static size_t cpus_in_header(const struct analysis *analysis)
{
	struct cursor c;

	return metadata_feature(analysis_metadata(analysis), FEATURE_NRCPUS, &c) ? take_u32(&c) : 0;
}

struct sched_reader *sched_reader_open(struct analysis *analysis, unsigned max_stack,
				       struct reel_error *err)
{
	SCOPED(sched_reader_cleanup) struct sched_reader *r = NEW(struct sched_reader, err);
	const struct sample_needs needs = {
		.frames = max_stack ? FRAMES_STACK : FRAMES_NONE,
		.sideband = true,
		.text_only = true,
		.formatter = { .context = r,
			       .sample = format_sched_sample,
			       .sideband = format_sched_sideband,
			       .frame = format_function,
			       .events_changed = bind_sched_events,
			       .skips_frames = is_never_shown },
	};
	size_t cpus = MIN(cpus_in_header(analysis), MAX_SCHED_CPUS), held = HELD_FOR_EACH_CPU;

	while (held < MIN(cpus * HELD_FOR_EACH_CPU, MAX_HELD))
		held *= 2;
	if (!r || !check_one_boot(analysis, "sched", err))
		return NULL;
	*r = (struct sched_reader){ .analysis = analysis,
				    .max_stack = max_stack,
				    .mask = held - 1 };
	if (!(r->held = allocate(held, sizeof *r->held, err)) ||
	    !(array_extend(&r->cpus, cpus) || fail_no_memory(err)) ||
	    !(r->stream = sample_stream_open(analysis, &needs, err)))
		return NULL;
	return MOVE(r);
}

void sched_reader_close(struct sched_reader *r)
{
	sample_stream_close(r->stream);
	sched_decoder_free(&r->decoder);
	free(r->held);
	array_free(&r->queues.by_cpu);
	array_free(&r->cpus);
	intern_free(&r->stacks);
	map_free(&r->by_tid);
	array_free(&r->tasks);
	arena_free(&r->storage);
	free(r);
}

static void hold(struct sched_reader *r, const struct sched_event *event, const char *stack)
{
	struct held_event *held = &r->held[r->taken++ & r->mask];

	held->event = *event;
	held->stack = stack;
	held->loss_ends = 0;
}

static void hold_loss(struct sched_reader *r, const struct sched_event *event)
{
	uint64_t start = event->cpu < 0 ? 0 : r->cpus.items[event->cpu].after_last;

	hold(r, event, NULL);
	struct held_event *first = &r->held[MAX(start, r->given) & r->mask];

	first->loss_ends = MAX(first->loss_ends, event->time);
	r->totals.lost += event->lost;
	r->totals.lost_chunks++;
}

static void count_switch(struct sched_reader *r, const struct sched_event *event)
{
	const struct run_queue *queue = (size_t)event->cpu < r->queues.by_cpu.count
						? &r->queues.by_cpu.items[event->cpu]
						: NULL;

	r->totals.switches++;
	r->totals.missed_switches += queue && queue->is_known && queue->current != event->task.tid;
}

/* It holds at most two events. */
static bool take_event(struct sched_reader *r, const struct sched_event *event, const char *text)
{
	const char *stack = *text ? intern_string(&r->stacks, text) : NULL;
	struct sched_event whole;

	r->totals.events++;
	if (event->action == SCHED_ACTION_SWITCH)
		count_switch(r, event);
	if ((*text && !stack) || !array_extend(&r->cpus, (size_t)(event->cpu + 1)) ||
	    !run_queues_follow(&r->queues, &r->decoder, event, &whole))
		return false;
	if (event->action == SCHED_ACTION_LOST)
		hold_loss(r, event);
	else if (event->action < SCHED_ACTION_STACK &&
		 (event->cpu >= 0 || event->action != SCHED_ACTION_SWITCH))
		hold(r, event, stack);
	if (event->cpu < 0)
		return true;
	struct cpu_events *cpu = &r->cpus.items[event->cpu];

	if (whole.action) {
		r->totals.switches++;
		hold(r, &whole, MOVE(cpu->stack));
	}
	if (event->action == SCHED_ACTION_STACK)
		cpu->stack = stack;
	/* Our recorder has other rings for the records of tasks, which go on during a loss. */
	if (event->action < SCHED_ACTION_COMM || event->action > SCHED_ACTION_EXIT)
		cpu->after_last = r->taken;
	return true;
}

static void read_ahead(struct sched_reader *r)
{
	while (!r->has_ended && r->taken - r->given < r->mask) {
		struct sched_event event;

		if (!cursor_left(&r->text)) {
			r->has_ended = !sample_stream_next_text(r->stream, &r->text);
			continue;
		}
		memcpy(&event, take_bytes(&r->text, sizeof event), sizeof event);
		r->has_ended = r->failed = !take_event(r, &event, take_string(&r->text));
	}
}

static struct sched_task *add_sched_task(struct sched_reader *r, int32_t tid)
{
	struct sched_task task = { r->tasks.count, tid, .pid = -1, .parent = -1, .renames = 1 };

	snprintf(task.comm, sizeof task.comm, tid ? ":%d" : "swapper", tid);
	task.has_comm_record = !tid;
	struct sched_task *added = arena_copy(&r->storage, &task, sizeof task);

	return added && array_push(&r->tasks, added) ? added : NULL;
}

static struct sched_task **slot_of_task(struct sched_reader *r, int32_t tid, int32_t cpu)
{
	if (!tid && cpu >= 0)
		return &r->cpus.items[cpu].idle;
	union map_value *slot =
		map_find(&r->by_tid, (uint32_t)tid) ?: map_insert(&r->by_tid, (uint32_t)tid);

	return slot ? (struct sched_task **)&slot->pointer : NULL;
}

static void rename_sched_task(struct sched_task *task, const char comm[TASK_COMM_SIZE])
{
	if (!*comm || memcmp(task->comm, comm, TASK_COMM_SIZE) == 0)
		return;
	memcpy(task->comm, comm, TASK_COMM_SIZE);
	task->renames++;
}

static struct sched_task *find_sched_task(struct sched_reader *r, const struct sched_party *party,
					  int32_t cpu)
{
	if (party->tid < 0)
		return NULL;
	struct sched_task **slot = slot_of_task(r, party->tid, cpu);

	if (unlikely(!slot || (!*slot && !(*slot = add_sched_task(r, party->tid))))) {
		r->failed = true;
		return NULL;
	}
	struct sched_task *task = *slot;

	if (!task->has_comm_record)
		rename_sched_task(task, party->comm);
	if (unlikely(party->pid > 0 && task->pid != party->pid)) {
		task->pid = party->pid;
		task->renames++;
	}
	return task;
}

static void follow_task(struct sched_reader *r, const struct sched_event *event)
{
	if (event->action == SCHED_ACTION_FORK && event->is_live)
		map_remove(&r->by_tid, (uint32_t)event->task.tid);
	struct sched_task *task =
		event->task.tid ? find_sched_task(r, &event->task, event->cpu) : NULL;

	if (!task)
		return;
	if (event->action == SCHED_ACTION_COMM) {
		rename_sched_task(task, event->task.comm);
		task->has_comm_record = true;
	} else if (event->action == SCHED_ACTION_FORK) {
		const struct sched_task *parent =
			map_pointer(&r->by_tid, (uint32_t)event->other.tid);

		task->parent = event->other.tid;
		if (parent && parent->has_comm_record && event->is_live) {
			rename_sched_task(task, parent->comm);
			task->has_comm_record = true;
		}
	} else {
		task->has_exited = true;
	}
}

bool sched_reader_next(struct sched_reader *r, struct sched_step *step)
{
	for (read_ahead(r); r->given < r->taken && !r->failed; read_ahead(r)) {
		const struct held_event *held = &r->held[r->given++ & r->mask];
		const struct sched_event *event = &held->event;

		r->whole_since = MAX(r->whole_since, held->loss_ends);
		if (event->action >= SCHED_ACTION_COMM) {
			follow_task(r, event);
			continue;
		}
		*step = (struct sched_step){ event, .stack = held->stack,
					     .whole_since = r->whole_since };
		if (event->action != SCHED_ACTION_LOST)
			step->task = find_sched_task(r, &event->task, event->cpu);
		if (event->action < SCHED_ACTION_RUNTIME)
			step->other = find_sched_task(r, &event->other, event->cpu);
		return !r->failed;
	}
	return false;
}

bool sched_reader_finish(struct sched_reader *r, struct reel_error *err)
{
	if (r->failed)
		return fail_no_memory(err);
	if (!sample_stream_finish(r->stream, err))
		return false;
	if (!r->decoder.has_tracepoint && !r->decoder.has_switch_records) {
		fail(err, REEL_UNSUPPORTED, "the recording has no context switches");
		return advise(err, "record with 'perfreel sched record', or 'record --off-cpu'");
	}
	if (r->queues.switches_without_cpu) {
		fail(err, REEL_UNSUPPORTED, "the recording's context switches name no CPU");
		return advise(err, "record with --sample-cpu, or use 'report --time-kind off'");
	}
	if (r->totals.missed_switches && !r->totals.lost && !r->decoder.has_switch_records)
		notify(&r->analysis->options.notices, NOTICE_WARNING,
		       "at least %" PRIu64
		       " context switches were not recorded, so the times around "
		       "them may be too long; 'sched record' records every task's",
		       r->totals.missed_switches);
	if (!r->decoder.has_wakeups)
		notify(&r->analysis->options.notices, NOTICE_WARNING,
		       "the recording has no wakeups, so only preempted tasks have a delay");
	return true;
}

const sched_task_list *sched_reader_tasks(const struct sched_reader *reader)
{
	return &reader->tasks;
}

const struct sched_totals *sched_reader_totals(const struct sched_reader *reader)
{
	return &reader->totals;
}

const struct sched_decoder *sched_reader_decoder(const struct sched_reader *reader)
{
	return &reader->decoder;
}

size_t sched_reader_cpus(const struct sched_reader *reader)
{
	return reader->cpus.count;
}

void sched_note_unknown_waits(const struct analysis *analysis, uint64_t count)
{
	if (count)
		notify(&analysis->options.notices, NOTICE_WARNING,
		       "%" PRIu64 " waits are not counted, because events were lost during them",
		       count);
}
