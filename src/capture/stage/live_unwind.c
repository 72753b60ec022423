#include "capture/stage/live_unwind.h"

#include <sys/mman.h>

#include "capture/stage/binary_watch.h"
#include "format/unwound.h"

#if defined(__x86_64__)
#define HOST_ARCH UNWIND_X86
#else
#define HOST_ARCH UNWIND_AARCH64
#endif

enum { MAX_FRAMES = 2048 };

/* A process at the time of one sample. */
struct sampled_process {
	struct address_space *maps;
	struct live_jitdumps *jitdumps;
	struct jit_query query;
	struct cfi_function *function; /* whose table the unwinder has */
	struct native_stack stack;
	struct recent_regions *recent; /* only in the ring */
	bool needs_worker;
};

static const struct fde_table *find_jit_cfi(void *context, uint64_t *address)
{
	struct sampled_process *process = context;

	cfi_function_put(process->function);
	process->function = live_jitdumps_find(process->jitdumps, &process->query, address);
	return process->function ? process->function->cfi.table : NULL;
}

static bool find_region(void *context, uint64_t address, struct code_region *region)
{
	struct sampled_process *process = context;
	const struct mapping *mapping = address_space_find(process->maps, address);

	if (!mapping || !(mapping->protection & PROT_EXEC))
		return false;
	*region = (struct code_region){
		.start = mapping->start,
		.end = mapping->end,
		.file_offset = mapping->file_offset,
	};
	watched_file_describe(mapping->file, region);
	if (!process->stack.cpython &&
	    (process->stack.cpython = watched_file_cpython(mapping->file)))
		process->stack.cpython_origin = mapping->start - mapping->file_offset;
	return true;
}

static bool find_region_in_ring(void *context, uint64_t address, struct code_region *region)
{
	struct sampled_process *process = context;
	struct recent_regions *recent = process->recent;

	if (recent->maps != process->maps)
		*recent = (struct recent_regions){ process->maps };
	for (size_t i = 0; i < ARRAY_SIZE(recent->items); i++) {
		*region = recent->items[i];
		if (address - region->start < region->end - region->start)
			return !process->needs_worker;
	}
	if (!find_region(process, address, region))
		return false;
	process->needs_worker |= !region->binary || process->stack.cpython;
	if (!process->needs_worker)
		recent->items[recent->next_victim++ % ARRAY_SIZE(recent->items)] = *region;
	return !process->needs_worker;
}

/* The thread that drains the rings never waits for a file. */
static bool prefetch(void *context, const struct code_region *region, const struct site_read *read)
{
	struct sampled_process *process = context;

	process->needs_worker |= process->recent != NULL;
	return !process->recent && live_binary_prefetch(region, read);
}

static void unwind_native(struct sampled_process *process, const struct sample *sample,
			  const struct live_context *context, uint64_t *addresses,
			  uint64_t *stack_pointers)
{
	struct unwind_request request = {
		.arch = HOST_ARCH,
		.abi = sample->user_registers.abi,
		.register_mask = sample->user_registers.mask,
		.registers = sample->user_registers.values.bytes,
		.stack = sample->stack,
		.stack_size = sample->stack_size,
		.stack_capacity = sample->stack_capacity,
		.find_region = process->recent ? find_region_in_ring : find_region,
		.find_jit_cfi = find_jit_cfi,
		.context = process,
		.stack_pointers = stack_pointers,
		.prefetch = prefetch,
	};
	struct native_stack *native = &process->stack;

	*native = (struct native_stack){ .addresses = addresses, .stack_pointers = stack_pointers };
	/* A kernel thread has no user stack. */
	if (request.abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	process->maps = map_history_find(context->history, sample->pid, sample->time);
	native->count = unwind(context->unwinder, &request, addresses, MAX_FRAMES, &native->end);
	cfi_function_put(process->function);
	address_space_put(process->maps);
}

static void put_sample(struct buffer *out, const struct record *record, const struct sample *sample,
		       const struct planned_event *event, const struct native_stack *stack)
{
	put_unwound_sample(out, record, sample,
			   (struct callers){ .addresses = stack->addresses,
					     .count = stack->count,
					     .truncation_reason = stack->end,
					     .kept_registers = event->kept_registers },
			   STACK_TOO_DEEP);
}

enum stack_end unwind_in_ring(struct buffer *out, const struct record *record,
			      const struct sample *sample, const struct live_context *context,
			      const struct planned_event *event)
{
	uint64_t addresses[MAX_FRAMES];
	struct sampled_process process = { .recent = context->recent };

	if (python_tracker_has_stack(context->python, sample))
		return STACK_END_COUNT;
	unwind_native(&process, sample, context, addresses, NULL);
	if (process.needs_worker || process.stack.end == STACK_UNMAPPED_CODE)
		return STACK_END_COUNT;
	put_sample(out, record, sample, event, &process.stack);
	return process.stack.end;
}

enum stack_end unwind_live(struct buffer *out, const struct record *record,
			   const struct sample *sample, const struct live_context *context,
			   const struct planned_event *event)
{
	uint64_t addresses[MAX_FRAMES], stack_pointers[MAX_FRAMES];
	uint64_t merged[MAX_FRAMES + PYTHON_MAX_ENTRIES];
	struct sampled_process process = {
		.jitdumps = context->jitdumps,
		.query = { .pid = sample->pid,
			   .time = sample->time,
			   .horizon = MAX(context->newest_time, sample->time) },
	};
	struct native_stack *native = &process.stack;

	unwind_native(&process, sample, context, addresses, stack_pointers);
	const struct python_stack *python =
		python_tracker_find(context->python, event, sample, native);

	if (python) {
		native->count = python_stack_merge(python, native, merged);
		native->addresses = merged;
	}
	put_sample(out, record, sample, event, native);
	return native->end;
}
