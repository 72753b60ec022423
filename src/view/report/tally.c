#include "view/report/tally.h"

#include <inttypes.h>

/* Each remembers its last answer, which is nearly always the next. Numbers are stored plus one. */
struct stack_memory {
	uint32_t path, context, total;
	struct amount unsettled; /* not yet in that total */
};

struct thread_memory {
	const char *name;
	uint32_t context, event;
	int32_t cpu;
};

struct node_key {
	const char *text;
	uint64_t function;
};

static bool has_key(const struct tally *tally, enum column key)
{
	return columns_have(&tally->keys, key);
}

static void put_name(struct buffer *b, const char *name)
{
	put_printable(b, name, strlen(name));
}

/* Takes what is in the scratch buffer, which stays failed if memory runs out. */
static const char *take_scratch(struct tally *tally)
{
	const char *text = intern_string(&tally->texts, buffer_string(&tally->scratch));

	tally->scratch.failed |= !text;
	tally->scratch.size = 0;
	return text;
}

static const char *name_text(struct tally *tally, const char *name)
{
	put_name(&tally->scratch, name);
	return take_scratch(tally);
}

static const char *source_file(const struct tally *tally, const struct frame *frame)
{
	const char *slash = tally->options->full_source_paths ? NULL : strrchr(frame->file, '/');

	return slash ? slash + 1 : frame->file;
}

static void put_source_line(struct tally *tally, const struct frame *frame)
{
	struct buffer *b = &tally->scratch;

	if (frame->file) {
		put_name(b, source_file(tally, frame));
		put_format(b, ":%u", frame->line);
	} else if (frame->function) {
		put_name(b, frame->function->name);
		if (frame->dso->kind != CODE_PSEUDO)
			put_format(b, "+%" PRIu64, frame->symbol_offset);
	} else if (frame->dso->is_unknown) {
		put_text(b, "??:0");
	} else {
		put_name(b, frame->dso->name);
		put_format(b, "[%" PRIx64 "]", frame->elf_address);
	}
}

static const char *symbol_text(struct tally *tally, const struct frame *frame)
{
	static const char letters[CODE_KIND_COUNT] = {
		[CODE_USER] = '.',	 [CODE_KERNEL] = 'k',	    [CODE_JIT] = '.',
		[CODE_HYPERVISOR] = 'H', [CODE_GUEST_KERNEL] = 'g', [CODE_GUEST_USER] = 'u',
		[CODE_PSEUDO] = '.',
	};
	struct buffer *b = &tally->scratch;

	put_format(b, "[%c] ", letters[frame->dso->kind]);
	if (frame->function)
		put_name(b, frame->function->name);
	else
		put_format(b, "%#.16" PRIx64, frame->offset);
	if (frame->inline_depth)
		put_text(b, " (inlined)");
	return take_scratch(tally);
}

/* A runtime compiles one function many times, in many places. Other namesakes are different. */
static uint64_t function_identity(const struct frame *frame)
{
	const struct dso *dso = frame->dso;
	bool has_place = frame->function && dso->kind == CODE_USER;

	return hash_pair(hash_bytes(dso->name, strlen(dso->name)),
			 has_place ? frame->function->start : 0);
}

/* `line` may be a frame that is inlined into `frame`. */
static uint32_t site_of(struct tally *tally, const struct frame *frame, const struct frame *line)
{
	struct site site = { 0 };

	if (has_key(tally, COLUMN_DSO))
		site.dso = name_text(tally, frame->dso->name);
	if (has_key(tally, COLUMN_SYMBOL)) {
		site.symbol = symbol_text(tally, frame);
		site.function = function_identity(frame);
	}
	if (has_key(tally, COLUMN_SRCLINE)) {
		put_source_line(tally, line);
		site.source_line = take_scratch(tally);
	}
	if (has_key(tally, COLUMN_SRCFILE))
		site.source_file = name_text(tally, line->file ? source_file(tally, line) : "");
	return intern_add(&tally->sites, &site, sizeof site);
}

static uint32_t node_of(struct tally *tally, const struct frame *frame)
{
	enum graph_key key = tally->options->graph.key;
	struct buffer *b = &tally->scratch;

	if (tally->options->graph.style == GRAPH_NONE)
		return 0;
	if (frame->function)
		put_name(b, frame->function->name);
	else
		put_format(b, "%#" PRIx64, frame_address(frame));
	if (key != KEY_FUNCTION && frame->file) {
		put_u8(b, ' ');
		put_source_line(tally, frame);
	} else if (key != KEY_FUNCTION && frame->function && frame->dso->kind != CODE_PSEUDO) {
		put_format(b, " +%" PRIu64, frame->symbol_offset);
	}
	if (frame->inline_depth)
		put_text(b, " (inlined)");
	struct node_key node = { take_scratch(tally), function_identity(frame) };

	if (key == KEY_ADDRESS)
		node.function = hash_pair(node.function, frame->offset);
	return intern_add(&tally->nodes, &node, sizeof node);
}

const char *tally_node_text(const struct tally *tally, uint32_t node)
{
	return ((const struct node_key *)intern_bytes(&tally->nodes, node))->text;
}

static bool step_of(struct tally *tally, const struct frame *frame, struct step *step)
{
	if (!array_extend(&tally->step_by_frame, (size_t)frame->id + 1))
		return false;
	struct step *known = &tally->step_by_frame.items[frame->id];

	if (!known->site)
		*known = (struct step){ site_of(tally, frame, frame) + 1,
					node_of(tally, frame) + 1 };
	*step = (struct step){ known->site - 1, known->node - 1 };
	return known->site && known->node;
}

/* As in perf, self time is the real function's, even where another was inlined into it. */
static bool leaf_site_of(struct tally *tally, const struct frame *leaf, uint32_t *site)
{
	struct step step;

	if (leaf->inline_depth &&
	    (has_key(tally, COLUMN_SRCLINE) || has_key(tally, COLUMN_SRCFILE)))
		return (*site = site_of(tally, real_frame(leaf), leaf)) != INTERN_NONE;
	if (!step_of(tally, real_frame(leaf), &step))
		return false;
	*site = step.site;
	return true;
}

static uint32_t path_of(struct tally *tally, const struct stack *stack)
{
	size_t size = sizeof(struct path) + stack->depth * sizeof(struct step);
	SCOPED_FREE struct path *path = malloc(size);

	if (!path || !leaf_site_of(tally, stack->leaf, &path->leaf_site))
		return INTERN_NONE;
	path->depth = 0;
	for (size_t i = 0; i < stack->depth; i++)
		if ((stack->frames[i]->function || !tally->options->hide_unresolved) &&
		    !step_of(tally, stack->frames[i], &path->steps[path->depth++]))
			return INTERN_NONE;
	return intern_add(&tally->paths, path, sizeof *path + path->depth * sizeof(struct step));
}

static bool note_thread(struct tally *tally, const struct thread *thread, const char **name)
{
	union map_value *own = map_insert(&tally->thread_names, (uint32_t)thread->tid);
	union map_value *process = map_insert(&tally->process_names, (uint32_t)thread->pid);

	*name = name_text(tally, thread->comm);
	if (!own || !process || !*name)
		return false;
	own->pointer = (void *)*name;
	if (thread->tid == thread->pid || !process->pointer)
		process->pointer = own->pointer;
	return true;
}

static const char *trace_text(struct tally *tally, const struct resolved_sample *sample)
{
	struct kernel_symbolizer symbolizer = sample_kernel_symbolizer(sample);

	tally->trace.size = 0;
	if (sample->event->tracepoint && sample->fields->raw)
		put_tracepoint_text(&tally->trace, sample->event->tracepoint, sample->fields->raw,
				    sample->fields->raw_size, &symbolizer);
	tally->scratch.failed |= tally->trace.failed;
	return name_text(tally, buffer_string(&tally->trace));
}

static uint32_t context_of(struct tally *tally, const struct resolved_sample *sample)
{
	if (!array_extend(&tally->by_thread, (size_t)sample->thread_id + 1))
		return INTERN_NONE;
	struct thread_memory *memory = &tally->by_thread.items[sample->thread_id];
	const struct thread *thread = sample->thread;

	if (likely(memory->context && !sample->fields && memory->event == sample->event->index &&
		   memory->cpu == sample->cpu))
		return memory->context - 1;
	if (!memory->name && !note_thread(tally, thread, &memory->name))
		return INTERN_NONE;
	struct context context = {
		.comm = has_key(tally, COLUMN_COMM) ? memory->name : NULL,
		.trace = has_key(tally, COLUMN_TRACE) ? trace_text(tally, sample) : NULL,
		.event = sample->event->index,
		.pid = has_key(tally, COLUMN_TGID) ? thread->pid : 0,
		.tid = has_key(tally, COLUMN_PID) || has_key(tally, COLUMN_TID) ? thread->tid : 0,
		.cpu = has_key(tally, COLUMN_CPU) ? sample->cpu : 0,
	};

	memory->context = intern_add(&tally->contexts, &context, sizeof context) + 1;
	memory->event = sample->event->index;
	memory->cpu = sample->cpu;
	return memory->context - 1;
}

static void settle(struct tally *tally, struct stack_memory *memory)
{
	if (memory->total)
		amount_add(&tally->totals.items[memory->total - 1].amount, memory->unsettled);
	memory->unsettled = (struct amount){ 0 };
}

static bool find_total(struct tally *tally, const struct stack *stack, uint32_t context,
		       struct stack_memory *memory)
{
	settle(tally, memory);
	if (!memory->path && !(memory->path = path_of(tally, stack) + 1))
		return false;
	union map_value *total =
		map_insert(&tally->totals_by_key, (uint64_t)context << 32 | memory->path);
	struct path_total first = { intern_bytes(&tally->paths, memory->path - 1), context,
				    tally_context(tally, context)->event };

	if (!total || (!total->number && !array_push(&tally->totals, first)))
		return false;
	total->number = total->number ?: tally->totals.count;
	memory->context = context + 1;
	memory->total = total->number;
	return !tally->scratch.failed;
}

bool tally_add(void *context, const struct resolved_sample *sample, struct reel_error *err)
{
	struct tally *tally = context;
	const struct stack *stack = sample->stack;

	if (unlikely(tally->options->hide_unresolved && !stack->leaf->function))
		return true;
	uint32_t own_context = context_of(tally, sample);

	if (own_context == INTERN_NONE || !array_extend(&tally->by_stack, (size_t)stack->id + 1))
		return fail_no_memory(err);
	struct stack_memory *memory = &tally->by_stack.items[stack->id];

	if (memory->context != own_context + 1 && !find_total(tally, stack, own_context, memory))
		return fail_no_memory(err);
	amount_add(&memory->unsettled, (struct amount){ sample->weight, 1 });
	return true;
}

static int compare_events(const void *a, const void *b)
{
	return COMPARE(((const struct path_total *)a)->event,
		       ((const struct path_total *)b)->event);
}

void tally_finish(struct tally *tally)
{
	array_for (memory, &tally->by_stack)
		settle(tally, memory);
	array_free(&tally->by_stack);
	map_free(&tally->totals_by_key);
	for (size_t i = 1; i < tally->totals.count; i++)
		if (tally->totals.items[i].event < tally->totals.items[i - 1].event) {
			array_sort(&tally->totals, compare_events);
			return;
		}
}

void tally_free(struct tally *tally)
{
	array_free(&tally->totals);
	intern_free(&tally->contexts);
	intern_free(&tally->sites);
	intern_free(&tally->nodes);
	intern_free(&tally->paths);
	intern_free(&tally->texts);
	map_free(&tally->thread_names);
	map_free(&tally->process_names);
	map_free(&tally->totals_by_key);
	array_free(&tally->step_by_frame);
	array_free(&tally->by_stack);
	array_free(&tally->by_thread);
	buffer_free(&tally->scratch);
	buffer_free(&tally->trace);
}
