#include "unwind/compact_rule.h"

static bool find_depth(const struct value_rule *saved, uint16_t *depth)
{
	*depth = -saved->offset;
	return saved->kind == RULE_AT_CFA && *depth == -saved->offset && *depth &&
	       *depth % sizeof(uint64_t) == 0;
}

struct compact_rule compact_rule_of(const struct frame_rule *rule, const struct arch_info *arch)
{
	const struct value_rule *link = rule_for(rule, rule->return_register);
	const struct value_rule *fp = rule_for(rule, arch->fp);
	const struct compact_rule none = { COMPACT_NONE };
	struct compact_rule compact = {
		.kind = rule->cfa.source == arch->fp ? COMPACT_FROM_FP : COMPACT_FROM_SP,
		.cfa_offset = rule->cfa.offset,
	};

	if (arch->word_size != sizeof(uint64_t) || rule->is_signal || rule->is_inferred || !link)
		return none;
	if (link->kind == RULE_UNDEFINED)
		return (struct compact_rule){ COMPACT_OUTERMOST };
	bool is_compact = rule->return_register == arch->return_register &&
			  !rule_for(rule, arch->sp) && rule->cfa.kind == RULE_REGISTER &&
			  compact.cfa_offset == rule->cfa.offset &&
			  (rule->cfa.source == arch->fp || rule->cfa.source == arch->sp) &&
			  find_depth(link, &compact.return_depth) &&
			  (!fp || find_depth(fp, &compact.fp_depth));

	return is_compact ? compact : none;
}
