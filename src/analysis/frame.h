/* Symbolized frames, as a sample stream gives them. They never change, and any thread may read
 * them. They last at least as long as a sample that has them. Names are raw: escape them for
 * output. */
#pragma once

#include "profile/code.h"
#include "unwind/unwind.h"

/* Each DSO, frame and scope has a serial number that is unique in its stream. The numbers are
 * small, so they can index an array, but their order depends on the timing of threads. */
struct serials {
	_Atomic uint32_t dsos, frames, scopes;
};

struct dso {
	struct profile_dso info; /* its bounds are those of the first mapping */
	uint32_t serial;
	bool holds_jit_code;   /* where it is executable, the process's JIT DSO stands in */
	struct binary *binary; /* or NULL */
};

struct function {
	const char *name; /* demangled */
	uint64_t start;	  /* of its symbol, as an offset; 0 if inlined */
	bool is_unnamed;  /* it has no symbol; see sample_needs.unnamed_functions */
	bool ends_chain;  /* frame pointers lead past it to a stack that is no longer its own */
};

/* One level of source at an address. The frames of one address are side by side in memory: the
 * innermost inlined function first, and the real function last. */
struct frame {
	uint32_t serial;
	uint16_t inline_depth; /* 0 for the real function; else frame + 1 is its caller */
	uint16_t flags;	       /* FRAME_* */
	const char *text;      /* from the formatter's `frame`; FRAME_TEXT_SLACK bytes follow it */
	uint32_t text_size;
	uint32_t line;			 /* with source_lines; 0 if unknown */
	const char *file;		 /* with source_lines; or NULL */
	const struct function *function; /* NULL if it has no symbol */
	const struct dso *dso;
	/* These are zero in a frame that stands for many addresses: see enum unresolved_frames. */
	uint64_t offset;	/* in the file; for kernel, JIT and unknown code, the address */
	uint64_t elf_address;	/* as the linker gave it */
	uint64_t symbol_offset; /* from the start of the real function */
};

enum { FRAME_TEXT_SLACK = 80 };

static inline const struct frame *real_frame(const struct frame *frame)
{
	return frame + frame->inline_depth;
}

/* Its address in the first mapping of its DSO. */
static inline uint64_t frame_address(const struct frame *frame)
{
	return frame->offset + frame->dso->info.bias;
}

struct stack {
	uint32_t depth;	    /* at least 1 */
	enum stack_end end; /* unless it is complete, a last pseudo frame says why not */
	const struct frame *const *frames; /* innermost first */
	/* The innermost frame at the sampled ip. It is frames[0], unless the callchain was taken a
	 * little after the ip. */
	const struct frame *leaf;
};
