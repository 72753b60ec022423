#include "unwind/compact_rule.h"

static bool find_depth(const struct value_rule *saved, uint16_t *depth)
{
	*depth = -saved->offset;
	return saved->kind == RULE_AT_CFA && *depth == -saved->offset && *depth &&
	       *depth % sizeof(uint64_t) == 0;
}

bool compact_rule_make(struct compact_rule *compact, const struct frame_rule *rule,
		       const struct arch_info *arch)
{
	const struct value_rule *link = rule_for(rule, rule->return_register);
	const struct value_rule *fp = rule_for(rule, arch->fp);

	*compact = (struct compact_rule){ .cfa_offset = rule->cfa.offset,
					  .is_from_fp = rule->cfa.source == arch->fp };
	return arch->word_size == sizeof(uint64_t) && !rule->is_signal && !rule->is_inferred &&
	       rule->return_register == arch->return_register && !rule_for(rule, arch->sp) &&
	       rule->cfa.kind == RULE_REGISTER && compact->cfa_offset == rule->cfa.offset &&
	       (compact->is_from_fp || rule->cfa.source == arch->sp) && link &&
	       find_depth(link, &compact->return_depth) &&
	       (!fp || find_depth(fp, &compact->fp_depth));
}
