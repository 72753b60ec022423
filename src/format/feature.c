#include "format/feature.h"

const char *feature_name(unsigned feature)
{
	static const char *const names[FEATURE_COUNT] = {
#define X(name, bit) [bit] = #name,
		FEATURES(X) FOREIGN_FEATURES(X)
#undef X
	};

	return feature < FEATURE_COUNT ? names[feature] : NULL;
}

const char *take_feature_string(struct cursor *c)
{
	struct cursor field = take_part(c, take_u32(c));
	const char *text = field.size ? take_string(&field) : "";

	c->failed |= field.failed;
	return text;
}

/* The layout of the start of each feature. 4 and 8 are integers of that many bytes, s is a string,
 * b is a u32 length and that many bytes, and brackets are a u32 count and that many repeats. */
static const char *const layouts[] = {
	[FEATURE_HOSTNAME] = "s",
	[FEATURE_OSRELEASE] = "s",
	[FEATURE_VERSION] = "s",
	[FEATURE_ARCH] = "s",
	[FEATURE_NRCPUS] = "44",
	[FEATURE_CPUDESC] = "s",
	[FEATURE_CPUID] = "s",
	[FEATURE_TOTAL_MEM] = "8",
	[FEATURE_CMDLINE] = "[s]",
	[FEATURE_CPU_TOPOLOGY] = "[s][s]",
	[FEATURE_NUMA_TOPOLOGY] = "[488s]",
	[FEATURE_PMU_MAPPINGS] = "[4s]",
	[FEATURE_GROUP_DESC] = "[s44]",
	[FEATURE_CACHE] = "4[4444sss]",
	[FEATURE_SAMPLE_TIME] = "88",
	[FEATURE_MEM_TOPOLOGY] = "888",
	[FEATURE_CLOCKID] = "8",
	[FEATURE_DIR_FORMAT] = "8",
	[FEATURE_BPF_BTF] = "[4b]",
	[FEATURE_COMPRESSED] = "44444",
	[FEATURE_CPU_PMU_CAPS] = "[ss]",
	[FEATURE_CLOCK_DATA] = "4488",
	[FEATURE_HYBRID_TOPOLOGY] = "[ss]",
	[FEATURE_PMU_CAPS] = "[[ss]s]",
	[FEATURE_E_MACHINE] = "44",
	[FEATURE_CLN_SIZE] = "4",
};

static const char *closing_bracket(const char *layout)
{
	for (int depth = 0;; layout++) {
		depth += (*layout == '[') - (*layout == ']');
		if (depth == 0)
			return layout;
	}
}

static void take_layout(struct cursor *c, const char *layout)
{
	for (; *layout && *layout != ']'; layout++) {
		if (*layout == '[') {
			for (uint32_t left = take_u32(c); left && !c->failed; left--)
				take_layout(c, layout + 1);
			layout = closing_bracket(layout);
		} else if (*layout == 's') {
			take_feature_string(c);
		} else {
			take_bytes(c, *layout == 'b' ? take_u32(c) : (uint32_t)(*layout - '0'));
		}
	}
}

static bool has_layout(struct cursor bytes, const char *layout)
{
	take_layout(&bytes, layout);
	return !bytes.failed;
}

bool feature_is_valid(unsigned feature, struct cursor bytes)
{
	/* perf writes an empty feature when it has no data for it. */
	if (!bytes.size || feature >= ARRAY_SIZE(layouts) || !layouts[feature])
		return true;
	/* hiperf's command line is a single string. */
	return has_layout(bytes, layouts[feature]) ||
	       (feature == FEATURE_CMDLINE && has_layout(bytes, "s"));
}
