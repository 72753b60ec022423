/* The code that a profile's stacks refer to. Names are raw bytes: escape them for output. */
#pragma once

#include <inttypes.h>

#include "base/buffer.h"
#include "base/build_id.h"

#define PROFILE_NONE UINT32_MAX

enum code_kind {
	CODE_USER,
	CODE_KERNEL,
	CODE_JIT,
	CODE_HYPERVISOR,
	CODE_GUEST_KERNEL,
	CODE_GUEST_USER,
	/* Not code: "[truncated: REASON]" as a root, WOKEN_BY_FRAME, or as a leaf "[preempted]",
	   "[runnable]", "[blocked]" or "[kernel]". */
	CODE_PSEUDO,
	CODE_PYTHON, /* its DSO is a source file, and its offsets are line numbers */
	CODE_KIND_COUNT,
};

/* In a wait's stack, the callees of this are the waker's stack. */
#define WOKEN_BY_FRAME "[woken by]"

/* The path and the name of a DSO of Python code are this, and then those of its source file. */
#define PYTHON_DSO_PREFIX "python:"

/* A binary in every process that maps it, one process's JIT code, or the unmapped addresses. */
struct profile_dso {
	/* These identify it. */
	enum code_kind kind;
	bool is_unknown;  /* nothing was mapped; the path and the name are "[unknown]" */
	const char *path; /* "/usr/lib/libc.so.6", "[kernel.kallsyms]", "/tmp/perf-7.map" */
	struct build_id build_id;
	uint64_t kernel_start; /* of kernel code, whose offsets are addresses; else 0 */

	const char *name; /* "libc.so.6", "[kernel.kallsyms]", "[JIT] tid 7" */
	/* Its first mapping, widened to cover every frame. */
	uint64_t start, end, file_offset;
	uint64_t bias; /* a frame's offset plus this is its address in that mapping */
};

static inline void put_dso_identity(struct buffer *key, const struct profile_dso *dso)
{
	put_u8(key, dso->kind);
	put_u8(key, dso->is_unknown);
	put_u64(key, dso->kernel_start);
	put_bytes(key, dso->build_id.bytes, sizeof dso->build_id.bytes);
	put_text(key, dso->path);
}

struct profile_function {
	const char *name;
	uint64_t start; /* of its symbol, as an offset; 0 if it is inlined, or that is unknown */
	uint32_t dso;
	uint32_t is_inlined; /* the inlined copies are one function, and the real one is another */
};

/* A function that only the unwind table knows is shown by its DSO and its ELF address. */
#define UNNAMED_FUNCTION_FORMAT "[%.200s+0x%" PRIx64 "]"

static inline bool is_unnamed_function(const char *name)
{
	return name[0] == '[' && strstr(name, "+0x") && ends_with(name, "]");
}

enum { FRAME_IS_RETURN = 1, FRAME_IS_DATA = 2 };

/* One level of source at an address. A location is all the levels at one address. They have
 * consecutive ids: the innermost inlined function first, and the real function last. */
struct profile_frame {
	const char *file; /* or NULL */
	uint32_t line;	  /* or 0 */
	uint32_t dso;
	uint32_t function;	/* PROFILE_NONE if it has no symbol */
	uint16_t inline_depth;	/* 0 for the real function; else the next id is its caller */
	uint16_t flags;		/* FRAME_* */
	uint64_t offset;	/* in the file; for kernel, JIT and unknown code, the address */
	uint64_t elf_address;	/* as the linker gave it */
	uint64_t symbol_offset; /* from the start of the real function */
};

enum { MAX_LOCATION_FRAMES = 128 };

/* Both are interned as bytes. */
_Static_assert(sizeof(struct profile_function) == sizeof(char *) + 16, "no padding");
_Static_assert(sizeof(struct profile_frame) == sizeof(char *) + 40, "no padding");
