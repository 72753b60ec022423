/* Most frames are left by reading two words: the return address and the frame pointer. As in the
 * kernel's ORC tables, a compact rule says only where those are. */
#pragma once

#include "unwind/arch.h"

enum compact_kind {
	COMPACT_UNKNOWN, /* not yet looked up */
	COMPACT_NONE,	 /* the frame needs its full rule, or has none */
	COMPACT_OUTERMOST,
	COMPACT_FROM_SP, /* the register that the CFA is relative to */
	COMPACT_FROM_FP,
};

struct compact_rule {
	uint16_t kind;	       /* enum compact_kind */
	uint16_t cfa_offset;   /* no copy of a stack holds a larger frame */
	uint16_t return_depth; /* below the CFA */
	uint16_t fp_depth;     /* likewise; 0 if it keeps its value */
};

struct compact_rule compact_rule_of(const struct frame_rule *rule, const struct arch_info *arch);

/* The rule is from sp or fp. */
static inline uint64_t compact_rule_cfa(struct compact_rule rule, uint64_t sp, uint64_t fp)
{
	return (rule.kind == COMPACT_FROM_FP ? fp : sp) + rule.cfa_offset;
}

/* Whether the saved words lie between the stack pointer and the CFA. */
static inline bool compact_rule_fits(struct compact_rule rule, uint64_t sp, uint64_t cfa)
{
	return cfa >= sp + MAX(rule.return_depth, rule.fp_depth);
}

/* Only a damaged sample's does. Compact rules compare offsets in the copy, which would hide it. */
static inline bool copy_wraps(uint64_t stack_start, uint64_t stack_size)
{
	return stack_start + stack_size < stack_start;
}
