/* Most frames are left by reading two words: the return address and the frame pointer. As in the
 * kernel's ORC tables, a compact rule says only where those are. A zeroed table is empty. */
#pragma once

#include "unwind/arch.h"

enum { COMPACT_RULE_BITS = 15 };

struct compact_rule {
	uint64_t key;
	uint32_t cfa_offset : 31, is_from_fp : 1; /* else from sp */
	uint16_t return_depth;			  /* below the CFA */
	uint16_t fp_depth;			  /* likewise; 0 if it keeps its value */
};

struct compact_rules {
	struct compact_rule slots[1 << COMPACT_RULE_BITS];
};

/* Neighbouring calls get neighbouring slots, so hot code takes few pages of the table. */
static inline struct compact_rule *compact_rule_slot(struct compact_rules *rules, uint64_t key)
{
	return &rules->slots[(key / 4 + (key >> (COMPACT_RULE_BITS + 2))) %
			     ARRAY_SIZE(rules->slots)];
}

/* Returns false unless the caller's pc, sp and fp follow from sp, fp and the stack alone. */
bool compact_rule_make(struct compact_rule *compact, const struct frame_rule *rule,
		       const struct arch_info *arch);
