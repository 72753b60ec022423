#include "format/feature_values.h"

#include <elf.h>

enum { MAX_PMUS = 4096 };

/* A killed perf has written no features. But with stack dumps it requests every register of the
 * architecture, and these two register masks are unique to theirs. */
static const char *arch_by_registers(const struct metadata *metadata)
{
	const uint64_t x86_64 = 0xff0fff, aarch64 = 0x1ffffffff, sve_granule = UINT64_C(1) << 46;

	array_for (event, &metadata->events) {
		const struct perf_event_attr *attr = &(*event)->attr;

		if (!(attr->sample_type & PERF_SAMPLE_STACK_USER))
			continue;
		if (attr->sample_regs_user == x86_64)
			return "x86_64";
		if ((attr->sample_regs_user & ~sve_granule) == aarch64)
			return "aarch64";
	}
	return NULL;
}

const char *metadata_arch(const struct metadata *metadata)
{
	static const struct {
		uint32_t machine;
		const char *name;
	} machines[] = {
		{ EM_X86_64, "x86_64" }, { EM_386, "i686" },	{ EM_AARCH64, "aarch64" },
		{ EM_ARM, "arm" },	 { EM_PPC64, "ppc64" }, { EM_S390, "s390x" },
		{ EM_RISCV, "riscv64" },
	};
	const char *arch = metadata_string(metadata, FEATURE_ARCH);
	struct cursor c = metadata->features[FEATURE_E_MACHINE];
	uint32_t machine = take_u32(&c);

	for (size_t i = 0; !arch && i < ARRAY_SIZE(machines); i++)
		if (machines[i].machine == machine)
			arch = machines[i].name;
	return arch ?: arch_by_registers(metadata);
}

bool metadata_lost_tracing_data(const struct metadata *metadata)
{
	struct cursor bytes;

	/* A recording with OSRELEASE was finished, possibly on another machine. */
	if (metadata_feature(metadata, FEATURE_TRACING_DATA, &bytes) ||
	    metadata_string(metadata, FEATURE_OSRELEASE))
		return false;
	array_for (event, &metadata->events)
		if ((*event)->attr.type == PERF_TYPE_TRACEPOINT)
			return true;
	return false;
}

bool metadata_cpus(const struct metadata *metadata, uint32_t *available, uint32_t *online)
{
	struct cursor c = metadata->features[FEATURE_NRCPUS];

	*available = take_u32(&c);
	*online = take_u32(&c);
	/* hiperf reports 0 available CPUs. */
	*available = MAX(*available, *online);
	return !c.failed;
}

bool metadata_memory(const struct metadata *metadata, uint64_t *kib)
{
	struct cursor c = metadata->features[FEATURE_TOTAL_MEM];

	*kib = take_u64(&c);
	return !c.failed;
}

bool metadata_sample_times(const struct metadata *metadata, uint64_t *first, uint64_t *last)
{
	struct cursor c = metadata->features[FEATURE_SAMPLE_TIME];

	*first = take_u64(&c);
	*last = take_u64(&c);
	return !c.failed && *last;
}

const char *metadata_pmu_name(const struct metadata *metadata, uint32_t type)
{
	struct cursor c = metadata->features[FEATURE_PMU_MAPPINGS];

	for (uint32_t left = take_u32(&c), read = 0; left && read < MAX_PMUS; left--, read++) {
		uint32_t found = take_u32(&c);
		const char *name = take_feature_string(&c);

		if (found == type)
			return name;
	}
	return NULL;
}

const char *metadata_simpleperf_meta_info(const struct metadata *metadata, const char *key)
{
	struct cursor c = metadata->features[FEATURE_SIMPLEPERF_META_INFO];

	while (cursor_left(&c) && !c.failed) {
		const char *found = take_string(&c), *value = take_string(&c);

		if (strcmp(found, key) == 0)
			return value;
	}
	return NULL;
}

const char *next_string(struct string_iter *iter)
{
	if (!iter->left)
		return NULL;
	iter->left--;
	const char *text = take_feature_string(&iter->rest);
	return iter->rest.failed ? NULL : text;
}

struct string_iter metadata_command_line(const struct metadata *metadata)
{
	struct cursor whole = metadata->features[FEATURE_CMDLINE];
	struct string_iter words = { .rest = whole };

	words.left = take_u32(&words.rest);
	struct string_iter probe = words;
	while (next_string(&probe))
		continue;
	/* hiperf writes a single string instead of a list. */
	return probe.rest.failed ? (struct string_iter){ .rest = whole, .left = 1 } : words;
}

void put_command_line(struct buffer *b, const struct metadata *metadata)
{
	struct string_iter words = metadata_command_line(metadata);

	for (const char *word, *space = ""; (word = next_string(&words)); space = " ") {
		put_text(b, space);
		put_text(b, word);
	}
}

bool metadata_clock(const struct metadata *metadata, struct clock_data *clock)
{
	struct cursor c = metadata->features[FEATURE_CLOCK_DATA];
	uint32_t version = take_u32(&c);

	clock->clock = take_u32(&c);
	clock->wall_ns = take_u64(&c);
	clock->clock_ns = take_u64(&c);
	return !c.failed && version == 1;
}

bool metadata_compression(const struct metadata *metadata, struct compression *compression)
{
	struct cursor c = metadata->features[FEATURE_COMPRESSED];

	compression->version = take_u32(&c);
	compression->kind = take_u32(&c);
	compression->level = take_u32(&c);
	compression->ratio = take_u32(&c);
	compression->max_content_size = take_u32(&c);
	return !c.failed;
}
