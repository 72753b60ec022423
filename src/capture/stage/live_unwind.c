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

static bool find_region(void *space, uint64_t address, struct code_region *region)
{
	const struct mapping *mapping = address_space_find(space, address);

	if (!mapping || !(mapping->protection & PROT_EXEC))
		return false;
	*region = (struct code_region){
		.start = mapping->start,
		.end = mapping->end,
		.file_offset = mapping->file_offset,
	};
	watched_file_describe(mapping->file, region);
	return true;
}

enum stack_end unwind_live(struct buffer *out, const struct record *record,
			   const struct sample *sample, struct unwinder *unwinder,
			   struct map_history *history, uint64_t kept_registers)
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
		.prefetch = live_binary_prefetch,
	};
	uint64_t addresses[MAX_FRAMES];
	enum stack_end end = STACK_COMPLETE;
	size_t count = 0;

	/* A kernel thread has no user stack. */
	if (request.abi != PERF_SAMPLE_REGS_ABI_NONE) {
		request.context = map_history_find(history, sample->pid, sample->time);
		count = unwind(unwinder, &request, addresses, MAX_FRAMES, &end);
		address_space_put(request.context);
	}
	put_unwound_sample(out, record, sample,
			   (struct callers){ .addresses = addresses,
					     .count = count,
					     .truncation_reason = end,
					     .kept_registers = kept_registers },
			   STACK_TOO_DEEP);
	return end;
}
