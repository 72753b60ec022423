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

enum stack_end unwind_live(struct buffer *out, const struct record *record,
			   const struct sample *sample, const struct live_context *context,
			   const struct planned_event *event)
{
	uint64_t addresses[MAX_FRAMES], stack_pointers[MAX_FRAMES];
	uint64_t merged[MAX_FRAMES + PYTHON_MAX_ENTRIES];
	struct sampled_process process = {
		.stack = { .addresses = addresses, .stack_pointers = stack_pointers },
		.jitdumps = context->jitdumps,
		.query = { .pid = sample->pid,
			   .time = sample->time,
			   .horizon = MAX(context->newest_time, sample->time) },
	};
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
		.context = &process,
		.stack_pointers = stack_pointers,
		.prefetch = live_binary_prefetch,
	};
	struct native_stack *native = &process.stack;

	/* A kernel thread has no user stack. */
	if (request.abi != PERF_SAMPLE_REGS_ABI_NONE) {
		process.maps = map_history_find(context->history, sample->pid, sample->time);
		native->count =
			unwind(context->unwinder, &request, addresses, MAX_FRAMES, &native->end);
		cfi_function_put(process.function);
	}
	const struct python_stack *python =
		python_tracker_find(context->python, event, sample, native);
	size_t count = python ? python_stack_merge(python, native, merged) : native->count;

	address_space_put(process.maps);
	put_unwound_sample(out, record, sample,
			   (struct callers){ .addresses = python ? merged : addresses,
					     .count = count,
					     .truncation_reason = native->end,
					     .kept_registers = event->kept_registers },
			   STACK_TOO_DEEP);
	return native->end;
}
