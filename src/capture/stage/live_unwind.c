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
	bool is_in_ring, needs_worker;
};

/* What stands in for the stack copy of a sample that was unwound in its ring, and marks it. */
struct ring_unwound {
	uint32_t count, end;
	uint64_t words[]; /* the addresses, and then their stack pointers */
};

#define MISC_UNWOUND PERF_RECORD_MISC_EXT_RESERVED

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
	process->needs_worker |= process->is_in_ring && (!region->binary || process->stack.cpython);
	return !process->needs_worker;
}

/* The thread that drains the rings never waits for a file. */
static bool prefetch(void *context, const struct code_region *region, const struct site_read *read)
{
	struct sampled_process *process = context;

	process->needs_worker |= process->is_in_ring;
	return !process->is_in_ring && live_binary_prefetch(region, read);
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
		.find_region = find_region,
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

size_t unwind_in_ring(uint8_t *to, struct record *record, const struct sample *sample,
		      const struct live_context *context)
{
	uint64_t addresses[MAX_FRAMES], stack_pointers[MAX_FRAMES];
	struct sampled_process process = { .is_in_ring = true };
	struct ring_unwound *result = (struct ring_unwound *)to;

	unwind_native(&process, sample, context, addresses, stack_pointers);
	size_t count = process.stack.count, size = sizeof *result + 2 * count * sizeof *addresses;

	if (process.needs_worker || process.stack.end == STACK_UNMAPPED_CODE ||
	    size >= sample->stack_size)
		return 0;
	*result = (struct ring_unwound){ .count = count, .end = process.stack.end };
	memcpy(result->words, addresses, count * sizeof *addresses);
	memcpy(result->words + count, stack_pointers, count * sizeof *stack_pointers);
	record->misc |= MISC_UNWOUND;
	return size;
}

static struct native_stack stack_from_ring(const struct sample *sample)
{
	const struct ring_unwound *result = (const struct ring_unwound *)sample->stack;

	return (struct native_stack){ .addresses = result->words,
				      .stack_pointers = result->words + result->count,
				      .count = result->count,
				      .end = result->end };
}

enum stack_end unwind_live(struct buffer *out, struct record *record, const struct sample *sample,
			   const struct live_context *context, const struct planned_event *event)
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

	if (record->misc & MISC_UNWOUND)
		*native = stack_from_ring(sample);
	else
		unwind_native(&process, sample, context, addresses, stack_pointers);
	record->misc &= ~MISC_UNWOUND;
	const struct python_stack *python =
		python_tracker_find(context->python, event, sample, native);
	size_t count = python ? python_stack_merge(python, native, merged) : native->count;

	put_unwound_sample(out, record, sample,
			   (struct callers){ .addresses = python ? merged : native->addresses,
					     .count = count,
					     .truncation_reason = native->end,
					     .kept_registers = event->kept_registers },
			   STACK_TOO_DEEP);
	return native->end;
}
