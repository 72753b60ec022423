/* Unwinds a user stack from a sample's registers and stack copy. */
#pragma once

#include "symbol/binary.h"
#include "unwind/compact_rule.h"

enum unwind_arch { UNWIND_UNSUPPORTED, UNWIND_X86, UNWIND_AARCH64 };

/* The name is uname's machine field, as in a recording's header. */
enum unwind_arch unwind_arch_named(const char *name);

/* Why a stack ends where it does. Recordings store these numbers. */
enum stack_end {
	STACK_COMPLETE = 0,
	STACK_COPY_TOO_SMALL = 1, /* the copy has its full size, and the callers lie beyond it */
	STACK_COPY_CUT = 2,	  /* the kernel's copy stopped early, at a page not in memory */
	STACK_BINARY_MISSING = 3,
	STACK_NO_UNWIND_DATA = 4,   /* nor a frame pointer that can be trusted */
	STACK_OTHER_STACK = 5,	    /* a signal handler ran on a stack of its own */
	STACK_TOO_DEEP = 6,	    /* more frames than were asked for */
	STACK_UNMAPPED_CODE = 7,    /* the recording has no mapping there */
	STACK_NO_VECTOR_LENGTH = 8, /* a frame holds SVE vectors, and VG was not sampled */
	STACK_END_COUNT,
};

/* Returns a phrase such as "stack copy too small". */
const char *stack_end_reason(enum stack_end end);
/* Returns a clause that says what to change. */
const char *stack_end_remedy(enum stack_end end);

/* An executable mapping. */
struct code_region {
	uint64_t start, end, file_offset;
	struct binary *binary; /* NULL for JIT code, or if is_missing */
	bool is_missing;

	/* A caller that frees symbol caches while it unwinds gives each binary a serial, which it
	 * never reuses. `handle` is for its own use. */
	uint64_t serial;
	void *handle;
};

enum site_question { ASK_RULE, ASK_ENDS_CALL, ASK_HAS_FRAME_POINTER };

/* The reads that the unwinder is about to make of a binary, for one instruction. */
struct site_read {
	const struct arch_info *arch;
	struct object_file *file;
	uint64_t offset;
	bool is_interrupted;
	enum site_question question;
};

/* Makes those reads, on any thread, and so leaves their results in memory. */
void site_read_run(const struct site_read *read);

struct unwind_request {
	enum unwind_arch arch;
	bool swap; /* the registers and the stack are in the other byte order */
	/* PERF_SAMPLE_REGS_USER: one 64-bit value per bit of the mask. The ABI is not NONE. */
	uint64_t abi, register_mask;
	const uint8_t *registers;
	/* PERF_SAMPLE_STACK_USER: stack_size is dyn_size, and stack_capacity is size. */
	const uint8_t *stack;
	uint64_t stack_size, stack_capacity;
	/* Finds the executable mapping that contained the address at the sample's time. */
	bool (*find_region)(void *context, uint64_t address, struct code_region *region);
	/* Finds the CFI that was published for JIT code, and changes the address to that in the
	 * table. The table lasts until the next call. Both the function and its result may be NULL.
	 */
	const struct fde_table *(*find_jit_cfi)(void *context, uint64_t *address);
	void *context;
	/* Unless NULL, this gets the stack pointer of each frame that has an address. */
	uint64_t *stack_pointers;
	/* For a caller that must not block. Unless NULL, it is called before a file is read, to run
	 * the read elsewhere. If it returns false, the stack ends there. */
	bool (*prefetch)(void *context, const struct code_region *region,
			 const struct site_read *read);
};

/* The kernel rounds the size of the copy down to whole words. */
static inline bool is_full_copy(const struct unwind_request *request)
{
	return request->stack_size + 8 > request->stack_capacity;
}

/* Caches unwind rules. Not thread-safe. The rules are keyed by objects of the symbol cache, so one
 * unwinder serves any number of registries of one cache, and survives their being freed. */
struct unwinder;

struct unwinder *unwinder_new(struct reel_error *err);
/* Accepts NULL. */
void unwinder_free(struct unwinder *unwinder);

/* Fills in up to `max` addresses, innermost first, and returns their count. Each is inside the
 * instruction that its frame was executing, so it is symbolized unchanged: as in perf, a caller's
 * is the return address minus one. */
size_t unwind(struct unwinder *unwinder, const struct unwind_request *request, uint64_t *addresses,
	      size_t max, enum stack_end *end);

/* These two are for a caller that follows compact rules itself, and are thread-safe. The first
 * gives the sampled registers, or returns false if such rules cannot unwind the request. */
bool unwind_start_compactly(const struct unwind_request *request, uint64_t *pc, uint64_t *sp,
			    uint64_t *fp);
struct compact_rule binary_compact_rule(struct binary *binary, enum unwind_arch name,
					uint64_t offset);

/* On aarch64: whether the return address at this offset is still in the link register, and so in
 * no frame record. Thread-safe. */
bool binary_returns_by_link(struct binary *binary, uint64_t offset);
/* Starts the embedded symbol table (symbol/embedded/embedded.h), which also stores the results of
 * binary_returns_by_link(). Call it before the first lookup. */
bool binaries_start_embedding(struct binaries *binaries, struct reel_error *err);
