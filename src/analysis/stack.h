/* Named stacks. All of these live, unchanged, as long as their profile.
 *
 * Each kind is numbered 0, 1, 2... in the order in which a sink's `add` first meets it, so ids do
 * not depend on the number of workers, and a sink can keep its own facts in an array by id. A new
 * id is always the next one. Ids mean nothing in `format`. Names are raw: escape them for output.
 */
#pragma once

#include "unwind/unwind.h"

enum code_kind {
	CODE_USER,
	CODE_KERNEL,
	CODE_JIT,
	CODE_HYPERVISOR,
	CODE_GUEST_KERNEL,
	CODE_GUEST_USER,
	CODE_PSEUDO, /* no code: "[truncated: REASON]" as a root, "[preempted]" or "[blocked]" as a
		      leaf */
	CODE_KIND_COUNT,
};

/* A binary in whichever processes map it, one process's JIT code, or unmapped addresses. */
struct dso {
	uint32_t id;
	enum code_kind kind;
	bool is_unknown;  /* nothing was mapped; both texts are "[unknown]" */
	const char *path; /* "/usr/lib/libc.so.6", "[kernel.kallsyms]", "/tmp/perf-7.map" */
	const char *name; /* "libc.so.6", "[kernel.kallsyms]", "[JIT] tid 7" */
	struct build_id build_id;
	struct binary *binary; /* or NULL */
	/* Where it was first mapped. During reading, this grows to cover every numbered frame. */
	uint64_t start, end, file_offset;
	uint64_t bias; /* a frame's offset plus this is its address in that first mapping */
};

struct function {
	uint32_t id;
	bool is_inlined;  /* its inlined copies are one function, and its real one is another */
	const char *name; /* demangled */
	const struct dso *dso;
	uint64_t start, size; /* of its symbol, as an offset; zero if inlined */
};

/* A place in a module. Where code is inlined one place has several frames, side by side in memory:
 * the innermost first, and last the real function. */
struct frame {
	uint32_t id;
	uint32_t inline_depth; /* 0 for the real function; else frame + 1 is its caller */
	const char *label;     /* what the sink's `label` made; may be read 32 bytes past its end */
	uint32_t label_size;
	uint32_t line;			 /* with source_lines; 0 if unknown */
	const char *file;		 /* with source_lines; or NULL */
	const struct function *function; /* NULL if it has no name */
	const struct dso *dso;
	/* For a sink with no `add`, the nameless places of a module are one frame, with these zero.
	 */
	uint64_t offset;	/* in the file; for the kernel, JIT and unknown code, the address */
	uint64_t elf_address;	/* as the linker gave it */
	uint64_t symbol_offset; /* from the start of the real function */
};

static inline const struct frame *real_frame(const struct frame *frame)
{
	return frame + frame->inline_depth;
}

/* A run-time address that lies within the module's start and end. */
static inline uint64_t frame_address(const struct frame *frame)
{
	return frame->offset + frame->dso->bias;
}

struct stack {
	uint32_t id;
	uint32_t depth;			   /* at least 1 */
	const struct frame *const *frames; /* innermost first */
	/* The innermost frame at the sample's own ip, which owns its self time. It is frames[0],
	 * unless the chain was taken a little later than the ip. */
	const struct frame *leaf;
	enum stack_end end; /* if not STACK_COMPLETE, the last frame is a mark that says so */
};
