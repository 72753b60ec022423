#include "capture/python/tracker.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "base/intern.h"
#include "base/system.h"
#include "capture/python/code.h"
#include "capture/source/plan.h"
#include "capture/stage/binary_watch.h"
#include "format/encode.h"
#include "format/python_frames.h"

#define MAX_LOAD_NS (10 * NS_PER_SECOND)
#define EXPECT_MORE_NS (60 * NS_PER_SECOND)
#define MIN_RING_SIZE (2 * MIB)
#define MAX_RING_SIZE (64 * MIB)
/* Nothing reports that a code object was freed, so at either limit all of them are forgotten. */
#define MAX_CODE_BYTES (16 * MIB)
enum { MAX_FUNCTIONS = 1 << 16 };
/* A sample reaches its ring just after its stack, and so at worst in the next round. */
enum { ROUNDS_KEPT = 2 };
enum { MIN_MISSES = 20, TOLERATED_MISS_PERCENT = 5 };

enum load_state { LOAD_NOT_NEEDED, LOAD_RUNNING, LOAD_DONE, LOAD_FAILED };
enum warning { WARNED_OF_LOAD = 1, WARNED_OF_VERSION = 2, WARNED_OF_EVENT = 4 };

/* A CPython that the program has not been told of. */
struct newcomer {
	int32_t pid;
	struct python_exec exec; /* zero until it has been read */
	struct python_process process;
};

struct known_code {
	struct python_code code;
	uint64_t address, path_hash; /* of its function */
};

struct python_tracker {
	struct io_job load;
	struct python_tracker_options options;
	_Atomic enum load_state state;
	struct reel_error load_failure;

	ARRAY(struct newcomer) newcomers;
	size_t added; /* processes, since all that live were last added */
	uint64_t last_seen_ns;

	struct buffer inbox; /* messages, each after its size */
	struct map codes;    /* by id */
	size_t code_bytes;
	struct intern functions; /* by path; the number gives the address */
	struct python_stacks stacks;
	uint64_t rounds_packed;

	atomic_uint warnings;
	atomic_uint_least64_t hits, misses;
};

static void receive(void *context, struct cursor message)
{
	struct python_tracker *tracker = context;

	put_u32(&tracker->inbox, message.size);
	put_bytes(&tracker->inbox, message.data, message.size);
}

static void run_load(struct io_job *job)
{
	struct python_tracker *tracker = (struct python_tracker *)job;
	const struct python_tracker_options *options = &tracker->options;
	uint64_t start = clock_ns(CLOCK_MONOTONIC);
	size_t ring_size = MIN_RING_SIZE;

	/* A message is far smaller than its sample, so the sample rings fill first. */
	while (ring_size < MIN(options->ring_bytes / 8, MAX_RING_SIZE))
		ring_size *= 2;
	bool ok = python_program_load(options->program, ring_size, receive, tracker,
				      &tracker->load_failure);

	if (ok)
		notify(&options->record->notices, NOTICE_DETAIL,
		       "loaded the BPF program for Python frames in %" PRIu64 " ms",
		       (clock_ns(CLOCK_MONOTONIC) - start) / NS_PER_MS);
	tracker->state = ok ? LOAD_DONE : LOAD_FAILED;
	eventfd_write(options->wake_fd, 1);
}

static void keep_job(UNUSED struct io_job *job)
{
}

/* The rings would overflow if the record loop did this itself. */
static void start_loading(struct python_tracker *tracker)
{
	tracker->last_seen_ns = clock_ns(CLOCK_MONOTONIC);
	if (tracker->state != LOAD_NOT_NEEDED)
		return;
	tracker->state = LOAD_RUNNING;
	tracker->load = (struct io_job){ .run = run_load, .free = keep_job };
	io_pool_submit(tracker->options.pool, &tracker->load);
}

struct python_tracker *python_tracker_new(const struct python_tracker_options *options,
					  struct reel_error *err)
{
	struct python_tracker *tracker = NEW(struct python_tracker, err);

	if (!tracker)
		return NULL;
	tracker->options = *options;
	tracker->stacks = PYTHON_STACKS_EMPTY;
	/* A short script would be over before the program was loaded. */
	for (char *const *word = options->record->target.command; word && *word; word++)
		if (strstr(*word, "python") || strstr(*word, ".py"))
			start_loading(tracker);
	return tracker;
}

static void forget_codes(struct python_tracker *tracker)
{
	map_for (entry, &tracker->codes) {
		struct known_code *known = entry->value.pointer;

		python_code_free(&known->code);
		free(known);
	}
	map_free(&tracker->codes);
	tracker->code_bytes = 0;
}

void python_tracker_free(struct python_tracker *tracker)
{
	if (!tracker)
		return;
	forget_codes(tracker);
	intern_free(&tracker->functions);
	python_stacks_free(&tracker->stacks);
	array_free(&tracker->newcomers);
	buffer_free(&tracker->inbox);
	free(tracker);
}

/* Returns false if the process has gone. While the kernel is still loading the executable, or if we
 * may not inspect the process, `exec` stays zero. */
static bool read_exec(int32_t pid, struct python_exec *exec)
{
	enum { VSIZE = 23, START_CODE = 26, END_CODE, START_STACK }; /* the fields of proc(5) */
	uint64_t fields[START_STACK + 1] = { 0 };
	char path[32], text[1024];

	snprintf(path, sizeof path, "/proc/%d/stat", pid);
	SCOPED_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, text, sizeof text - 1);

	text[MAX(size, 0)] = 0;
	const char *at = strrchr(text, ')');

	for (size_t i = 3; at && i <= START_STACK && (at = strchr(at, ' ')); i++)
		fields[i] = strtoull(++at, NULL, 10);
	if (fields[START_CODE] && fields[END_CODE] && fields[START_STACK])
		*exec = (struct python_exec){ fields[START_CODE], fields[END_CODE],
					      fields[START_STACK] };
	/* To those who may not inspect it, its code starts at 1. */
	return fields[VSIZE] && fields[START_CODE] != 1;
}

static bool add_newcomer(struct python_tracker *tracker, int32_t pid, const struct mapping *mapping)
{
	const struct cpython *cpython = watched_file_cpython(mapping->file);

	if (!cpython || *cpython->unsupported || !(mapping->protection & PROT_EXEC) ||
	    cpython->eval.offset - mapping->file_offset >= mapping->end - mapping->start)
		return true;
	struct newcomer newcomer = { .pid = pid, .process = cpython->process };

	newcomer.process.runtime += mapping->start - mapping->file_offset;
	newcomer.process.code_type += mapping->start - mapping->file_offset;
	start_loading(tracker);
	return array_push(&tracker->newcomers, newcomer);
}

bool python_tracker_add_mapping(struct python_tracker *tracker, struct mapped_file *file,
				const struct mmap_record *mmap, struct reel_error *err)
{
	struct mapping mapping = { .start = mmap->start,
				   .end = mmap->start + mmap->length,
				   .file_offset = mmap->file_offset,
				   .protection = mmap->protection,
				   .file = file };

	if (!tracker || tracker->state == LOAD_FAILED || !watched_file_cpython(file))
		return true;
	if (!add_newcomer(tracker, mmap->pid, &mapping))
		return fail_no_memory(err);
	if (tracker->state == LOAD_DONE)
		python_tracker_poll(tracker);
	return true;
}

struct process_visit {
	struct python_tracker *tracker;
	int32_t pid;
};

static void add_again(void *context, const struct mapping *mapping)
{
	const struct process_visit *visit = context;

	add_newcomer(visit->tracker, visit->pid, mapping);
}

/* The program's table evicts the least recently used. That clears out those that have exited, but
 * would also lose a process that sleeps while many others come and go. */
static void add_all_again(struct python_tracker *tracker)
{
	tracker->added = 0;
	map_for (entry, &tracker->options.table->processes) {
		const struct process *process = entry->value.pointer;

		if (process->living && process->maps)
			mappings_visit(process->maps->top, add_again,
				       &(struct process_visit){ tracker, process->pid });
	}
}

void python_tracker_poll(struct python_tracker *tracker)
{
	if (!tracker || !tracker->newcomers.count)
		return;
	enum load_state state = tracker->state;
	size_t waiting = 0;

	if (++tracker->added > PYTHON_MAX_PROCESSES / 4)
		add_all_again(tracker);
	array_for (newcomer, &tracker->newcomers) {
		if (state == LOAD_FAILED ||
		    (!newcomer->exec.start_code && !read_exec(newcomer->pid, &newcomer->exec)))
			continue;
		if (state == LOAD_DONE && newcomer->exec.start_code)
			python_program_add_process(tracker->options.program, &newcomer->exec,
						   &newcomer->process);
		else
			tracker->newcomers.items[waiting++] = *newcomer;
	}
	tracker->newcomers.count = waiting;
}

void python_tracker_wait(struct python_tracker *tracker)
{
	if (tracker && tracker->state == LOAD_RUNNING)
		io_pool_wait_until(tracker->options.pool, &tracker->load,
				   clock_ns(CLOCK_MONOTONIC) + MAX_LOAD_NS);
	python_tracker_poll(tracker);
}

bool python_tracker_expects_more(const struct python_tracker *tracker)
{
	return tracker && tracker->last_seen_ns && tracker->state != LOAD_FAILED &&
	       clock_ns(CLOCK_MONOTONIC) - tracker->last_seen_ns < EXPECT_MORE_NS;
}

static bool has_too_much_code(const struct python_tracker *tracker)
{
	return tracker->code_bytes > MAX_CODE_BYTES ||
	       tracker->functions.entries.count > MAX_FUNCTIONS;
}

void python_tracker_read(struct python_tracker *tracker)
{
	if (tracker && tracker->state == LOAD_DONE)
		python_program_read(tracker->options.program);
}

static bool add_code(struct python_tracker *tracker, struct cursor message)
{
	SCOPED(python_code_free) struct python_code code = { 0 };

	if (!python_code_decode(&code, message))
		return false;
	if (map_find(&tracker->codes, code.id))
		return true;
	uint32_t number = intern_add(&tracker->functions, code.path.data, code.path.size);
	SCOPED_FREE struct known_code *known = malloc(sizeof *known);
	union map_value *slot =
		known && number != INTERN_NONE ? map_insert(&tracker->codes, code.id) : NULL;

	if (!slot)
		return false;
	*known = (struct known_code){
		.code = code,
		.address = PYTHON_FIRST_ADDRESS + (uint64_t)number * PYTHON_FUNCTION_SIZE,
		.path_hash = hash_bytes(code.path.data, code.path.size),
	};
	tracker->code_bytes +=
		sizeof *known + code.path.capacity + code.lines.capacity * sizeof *code.lines.items;
	slot->pointer = MOVE(known);
	code = (struct python_code){ 0 };
	return true;
}

/* Maps the function in the stack's process, unless it was mapped by then. The inode tells it from
 * another function that had its address, and from its own mapping before an exec. */
static bool map_function(const struct python_tracker *tracker, const struct known_code *known,
			 const struct python_stack_message *stack, struct python_mapping_sink sink,
			 struct reel_error *err)
{
	const struct mapping *mapping = address_space_find(
		process_table_maps(tracker->options.table, stack->pid), known->address);
	uint64_t inode = hash_pair(known->path_hash, stack->exec);

	if (likely(mapping && mapping->file->inode == inode && mapping->time < stack->time))
		return true;
	struct perf_event_attr attr = { .sample_id_all = true, .sample_type = SIDEBAND_FIELDS };
	struct mmap_record mmap = { .pid = stack->pid,
				    .tid = stack->tid,
				    .start = known->address,
				    .length = PYTHON_FUNCTION_SIZE,
				    .inode = inode,
				    .protection = PROT_READ,
				    .flags = MAP_PRIVATE,
				    .path = (const char *)known->code.path.data };
	SCOPED_BUFFER record = { 0 };

	put_mmap_record(
		&record, &mmap,
		&(struct sample_id){
			.attr = &attr, .pid = mmap.pid, .tid = mmap.tid, .time = stack->time - 1 });
	return buffer_check(&record, err) && sink.take(sink.context, record_at(record.data), err);
}

static bool add_stack(struct python_tracker *tracker, struct cursor message, uint64_t round,
		      struct python_mapping_sink sink, struct reel_error *err)
{
	size_t entries_size = message.size - sizeof(struct python_stack_message);
	SCOPED_FREE struct python_stack *stack = allocate(1, sizeof *stack + entries_size, err);

	if (!stack)
		return false;
	stack->round = round;
	memcpy(&stack->message, message.data, sizeof stack->message);
	memcpy(stack->entries, message.data + sizeof stack->message, entries_size);
	assert(stack->message.count * sizeof *stack->entries == entries_size);
	if (!process_table_process(tracker->options.table, stack->message.pid))
		return true;
	for (size_t i = 0; i < stack->message.count; i++) {
		struct python_entry *entry = &stack->entries[i];

		if (entry->is_call_from_c)
			continue;
		const struct known_code *known = map_pointer(&tracker->codes, entry->value);

		if (!known) /* it was forgotten while the stack was on its way */
			return true;
		if (!map_function(tracker, known, &stack->message, sink, err))
			return false;
		entry->value = known->address + python_code_line(&known->code, entry->offset);
	}
	return python_stacks_add(&tracker->stacks, MOVE(stack)) || fail_no_memory(err);
}

bool python_tracker_resolve(struct python_tracker *tracker, uint64_t round,
			    struct python_mapping_sink sink, struct reel_error *err)
{
	if (!tracker)
		return true;
	struct cursor inbox = cursor_over(tracker->inbox.data, tracker->inbox.size, false);
	bool ok = buffer_check(&tracker->inbox, err);

	while (ok && cursor_left(&inbox)) {
		struct cursor message = take_part(&inbox, take_u32(&inbox)), start = message;

		ok = take_u32(&start) == PYTHON_MESSAGE_STACK
			     ? add_stack(tracker, message, round, sink, err)
			     : add_code(tracker, message) || fail_no_memory(err);
	}
	buffer_reuse(&tracker->inbox);
	if (has_too_much_code(tracker)) {
		python_program_forget_code(tracker->options.program);
		forget_codes(tracker);
		if (has_too_much_code(tracker))
			intern_free(&tracker->functions);
	}
	return ok;
}

void python_tracker_release(struct python_tracker *tracker, uint64_t rounds_packed)
{
	if (!tracker || rounds_packed == tracker->rounds_packed || rounds_packed < ROUNDS_KEPT)
		return;
	tracker->rounds_packed = rounds_packed;
	python_stacks_drop(&tracker->stacks, rounds_packed - ROUNDS_KEPT);
}

static bool is_first(struct python_tracker *tracker, enum warning warning)
{
	return !(atomic_fetch_or(&tracker->warnings, warning) & warning);
}

/* Only an interpreter that has been sampled is worth a warning: most hosts run some Python. */
static void explain_miss(struct python_tracker *tracker, const struct planned_event *event,
			 const struct native_stack *native)
{
	const struct notices *notices = &tracker->options.record->notices;

	/* From 3.12, --jit gives it frames of another kind. */
	if (tracker->options.record->publishes_jit_code &&
	    native->cpython->process.layout.minor >= 12)
		return;
	if (*native->cpython->unsupported) {
		if (is_first(tracker, WARNED_OF_VERSION))
			notify(notices, NOTICE_WARNING,
			       "the stacks of %s have no Python frames; those need a standard "
			       "build "
			       "of 3.%d to 3.%d, or --jit with 3.12 or later",
			       native->cpython->unsupported, PYTHON_OLDEST_MINOR,
			       PYTHON_NEWEST_MINOR);
	} else if (!python_program_suits(event)) {
		if (is_first(tracker, WARNED_OF_EVENT))
			notify(notices, NOTICE_WARNING,
			       "the stacks of %s have no Python frames, which only hardware and "
			       "software events get; use one of those, or --jit with CPython 3.12 "
			       "or later",
			       event->spec.name);
	} else if (tracker->state == LOAD_FAILED) {
		if (is_first(tracker, WARNED_OF_LOAD))
			notify(notices, NOTICE_WARNING, "the stacks have no Python frames: %s; %s",
			       tracker->load_failure.message, tracker->load_failure.advice);
	} else if (native_stack_count_evals(native)) {
		tracker->misses++;
	}
}

bool python_tracker_has_stack(struct python_tracker *tracker, const struct sample *sample)
{
	return tracker && tracker->state == LOAD_DONE &&
	       python_stacks_find(&tracker->stacks, sample);
}

const struct python_stack *python_tracker_find(struct python_tracker *tracker,
					       const struct planned_event *event,
					       const struct sample *sample,
					       const struct native_stack *native)
{
	if (!tracker)
		return NULL;
	const struct python_stack *stack =
		tracker->state == LOAD_DONE && native->count && python_program_suits(event)
			? python_stacks_find(&tracker->stacks, sample)
			: NULL;

	if (stack)
		tracker->hits++;
	else if (native->cpython)
		explain_miss(tracker, event, native);
	return stack;
}

void python_tracker_warn_of_misses(const struct python_tracker *tracker)
{
	if (!tracker)
		return;
	uint64_t misses = tracker->misses, total = tracker->hits + misses;
	bool is_many = misses >= MIN_MISSES && misses * 100 > total * TOLERATED_MISS_PERCENT;

	if (misses)
		notify(&tracker->options.record->notices, is_many ? NOTICE_WARNING : NOTICE_DETAIL,
		       "%" PRIu64 " of %" PRIu64 " samples of Python code have no Python frames; a "
		       "process gets them only once the recorder has seen it start, so record for "
		       "longer, or give the recorder priority with -r 1",
		       misses, total);
}
