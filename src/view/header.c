#include "view/header.h"

#include <inttypes.h>

#include "base/units.h"
#include "format/feature_values.h"
#include "view/attr_text.h"
#include "view/fields.h"

static void put_each(struct buffer *b, const char *pattern, struct cursor *c)
{
	for (uint32_t left = take_u32(c); left && !c->failed; left--)
		put_fields(b, pattern, c);
}

static void put_list_line(struct buffer *b, const char *pattern, struct cursor *c)
{
	for (uint32_t left = take_u32(c); left && !c->failed; left--) {
		put_fields(b, pattern, c);
		put_text(b, left > 1 ? ", " : "");
	}
	put_u8(b, '\n');
}

static void put_cpu_counts(struct buffer *b, const struct metadata *metadata)
{
	uint32_t available, online;

	metadata_cpus(metadata, &available, &online);
	put_format(b, "# nrcpus online : %" PRIu32 "\n# nrcpus avail : %" PRIu32 "\n", online,
		   available);
}

static void put_cmdline(struct buffer *b, const struct metadata *metadata)
{
	struct string_iter words = metadata_command_line(metadata);

	put_text(b, "# cmdline : ");
	for (const char *word; (word = next_string(&words)); put_u8(b, ' '))
		put_name(b, word);
	put_u8(b, '\n');
}

static void put_events(struct buffer *b, const struct metadata *metadata)
{
	array_for (slot, &metadata->events) {
		const struct event *event = *slot;

		put_text(b, "# event : name = ");
		put_name(b, event->name);
		put_text(b, ", , ");
		array_for (id, &event->ids)
			put_format(b, "%s%" PRIu64, id == event->ids.items ? "id = { " : ", ", *id);
		put_text(b, event->ids.count ? " }, " : "");
		put_attr_fields(b, metadata, event, " = ");
		put_u8(b, '\n');
	}
}

static void put_cpu_topology(struct buffer *b, const struct metadata *metadata, struct cursor c)
{
	uint32_t cpus, online;

	put_each(b, "# sibling sockets : %t\n", &c);
	put_each(b, "# sibling threads : %t\n", &c);
	metadata_cpus(metadata, &cpus, &online);
	struct cursor core_ids = take_part(&c, 8 * (uint64_t)cpus);

	put_each(b, "# sibling dies    : %t\n", &c);
	struct cursor dies = take_part(&c, 4 * (uint64_t)cpus);

	for (uint32_t cpu = 0; cursor_left(&core_ids); cpu++) {
		put_format(b, "# CPU %" PRIu32, cpu);
		put_fields(b, ": Core ID %d", &core_ids);
		put_fields(b, dies.failed ? "" : ", Die ID %d", &dies);
		put_fields(b, ", Socket ID %d\n", &core_ids);
	}
}

static void put_numa_topology(struct buffer *b, struct cursor c)
{
	for (uint32_t left = take_u32(&c); left; left--) {
		uint32_t node = take_u32(&c);

		put_format(b, "# node%" PRIu32, node);
		put_fields(b, " meminfo  : total = %U kB, free = %U kB\n", &c);
		put_format(b, "# node%" PRIu32, node);
		put_fields(b, " cpu list : %t\n", &c);
	}
}

static void put_pmus(struct buffer *b, struct cursor c)
{
	put_text(b, "# pmu mappings: ");
	for (uint32_t left = take_u32(&c); left; left--) {
		uint32_t type = take_u32(&c);

		put_fields(b, "%t = ", &c);
		put_format(b, "%" PRIu32 "%s", type, left > 1 ? ", " : "");
	}
	put_u8(b, '\n');
}

void put_event_group(struct buffer *b, const struct metadata *metadata,
		     const struct event_group *group)
{
	put_name(b, strcmp(group->name, "{anon_group}") == 0 ? "" : group->name);
	for (uint32_t i = 0; i < group->size; i++) {
		put_u8(b, i ? ',' : '{');
		put_name(b, metadata->events.items[group->leader + i]->name);
	}
	put_u8(b, '}');
}

static void put_groups(struct buffer *b, const struct metadata *metadata)
{
	array_for (event, &metadata->events) {
		const struct event_group *group = &(*event)->group;

		if (!group->size || group->leader != (*event)->index)
			continue;
		put_text(b, "# group: ");
		put_event_group(b, metadata, group);
		put_u8(b, '\n');
	}
}

static void put_caches(struct buffer *b, struct cursor c)
{
	take_u32(&c); /* version */
	put_text(b, "# CPU cache info:\n");
	put_each(b, "#  L%u%_%_%_ %t %t [%t]\n", &c);
}

static void put_seconds(struct buffer *b, const char *label, uint64_t ns)
{
	put_format(b, "%s%" PRIu64 ".%06" PRIu64, label, ns / NS_PER_SECOND,
		   ns % NS_PER_SECOND / 1000);
}

static void put_sample_times(struct buffer *b, const struct metadata *metadata)
{
	uint64_t first, last;

	if (!metadata_sample_times(metadata, &first, &last))
		return;
	put_seconds(b, "# time of first sample : ", first);
	put_seconds(b, "\n# time of last sample : ", last);
	put_format(b, "\n# sample duration : %10.3f ms\n", (double)(last - first) / NS_PER_MS);
}

static void put_memory_topology(struct buffer *b, struct cursor c)
{
	take_u64(&c); /* version */
	uint64_t block_size = take_u64(&c), nodes = take_u64(&c);

	put_format(b, "# memory nodes (nr %" PRIu64 ", block size %#" PRIx64 "):\n", nodes,
		   block_size);
	for (; nodes && cursor_left(&c) >= 24 && !c.failed; nodes--) {
		uint64_t node = take_u64(&c), blocks = 0;

		take_u64(&c);
		for (uint64_t words = (take_u64(&c) + 63) / 64; words && !c.failed; words--)
			blocks += __builtin_popcountll(take_u64(&c));
		put_format(b, "#  %3" PRIu64 " [%s]\n", node,
			   describe_size(blocks * block_size).text);
	}
}

static void put_compression(struct buffer *b, const struct metadata *metadata)
{
	struct compression compression;

	metadata_compression(metadata, &compression);
	put_format(b, "# compressed : %s, level = %" PRId32 ", ratio = %" PRIu32 "\n",
		   compression.kind == 1 ? "Zstd" : "Unknown", (int32_t)compression.level,
		   compression.ratio);
}

static const char *clock_name(uint32_t clock)
{
	static const char *const names[] = {
		[CLOCK_REALTIME] = "realtime",
		[CLOCK_MONOTONIC] = "monotonic",
		[CLOCK_MONOTONIC_RAW] = "monotonic_raw",
		[CLOCK_BOOTTIME] = "boottime",
		[CLOCK_TAI] = "tai",
	};

	if (clock == CLOCK_ID_PERF)
		return "perf";
	return (clock < ARRAY_SIZE(names) ? names[clock] : NULL) ?: "unknown";
}

static void put_date(struct buffer *b, bool as_iso, time_t seconds)
{
	char text[64] = "";
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(text, sizeof text, as_iso ? "%F %T" : "%a %b %e %T %Y", &local);
	put_text(b, text);
}

static void put_clock(struct buffer *b, const struct metadata *metadata)
{
	struct clock_data clock;

	if (!metadata_clock(metadata, &clock))
		return;
	put_format(b, "# clockid: %s (%" PRIu32 ")\n# reference time: ", clock_name(clock.clock),
		   clock.clock);
	put_date(b, true, clock.wall_ns / NS_PER_SECOND);
	put_format(b, ".%06" PRIu64, clock.wall_ns % NS_PER_SECOND / 1000);
	put_seconds(b, " = ", clock.wall_ns);
	put_format(b, " (TOD) = %" PRIu64 ".%09" PRIu64 " (%s)\n", clock.clock_ns / NS_PER_SECOND,
		   clock.clock_ns % NS_PER_SECOND, clock_name(clock.clock));
}

static void put_pmu_capabilities(struct buffer *b, struct cursor c)
{
	for (uint32_t left = take_u32(&c); left; left--) {
		struct cursor capabilities = c;

		/* The PMU's name follows its capabilities. */
		for (uint64_t strings = 2 * (uint64_t)take_u32(&c); strings; strings--)
			take_feature_string(&c);
		put_fields(b, "# %t pmu capabilities: ", &c);
		put_list_line(b, "%t=%t", &capabilities);
	}
}

static void put_simpleperf_meta_info(struct buffer *b, struct cursor c)
{
	while (cursor_left(&c) && !c.failed) {
		put_text(b, "# simpleperf ");
		put_name(b, take_string(&c));
		put_text(b, " : ");
		put_name(b, take_string(&c));
		put_u8(b, '\n');
	}
}

static const char *const patterns[FEATURE_COUNT] = {
	[FEATURE_HOSTNAME] = "# hostname : %t\n",
	[FEATURE_OSRELEASE] = "# os release : %t\n",
	[FEATURE_VERSION] = "# perf version : %t\n",
	[FEATURE_ARCH] = "# arch : %t\n",
	[FEATURE_CPUDESC] = "# cpudesc : %t\n",
	[FEATURE_CPUID] = "# cpuid : %t\n",
	[FEATURE_TOTAL_MEM] = "# total memory : %U kB\n",
	[FEATURE_BRANCH_STACK] = "# contains samples with branch stack\n",
	[FEATURE_AUXTRACE] = "# contains AUX area data (e.g. instruction trace)\n",
	[FEATURE_STAT] = "# contains stat data\n",
	[FEATURE_CLOCKID] = "# clock resolution : %U ns\n",
	[FEATURE_DIR_FORMAT] = "# directory data version : %U\n",
	[FEATURE_BPF_PROG_INFO] = "# bpf programs : %u\n",
	[FEATURE_BPF_BTF] = "# btf objects : %u\n",
	[FEATURE_E_MACHINE] = "# e_machine : %u\n#   e_flags : %u\n",
	[FEATURE_CLN_SIZE] = "# cacheline size: %u\n",
	[FEATURE_HIPERF_WORKLOAD_CMD] = "# hiperf workload : %t\n",
	[FEATURE_HIPERF_RECORD_TIME] = "# hiperf record time : %t\n",
};

static void put_feature(struct buffer *b, const struct metadata *metadata, unsigned feature,
			struct cursor c)
{
	switch (feature) {
	case FEATURE_TRACING_DATA:
	case FEATURE_BUILD_ID:
	case FEATURE_EVENT_DESC:
		return;
	case FEATURE_NRCPUS:
		return put_cpu_counts(b, metadata);
	case FEATURE_CMDLINE:
		return put_cmdline(b, metadata);
	case FEATURE_CPU_TOPOLOGY:
		return put_cpu_topology(b, metadata, c);
	case FEATURE_NUMA_TOPOLOGY:
		return put_numa_topology(b, c);
	case FEATURE_PMU_MAPPINGS:
		return put_pmus(b, c);
	case FEATURE_GROUP_DESC:
		return put_groups(b, metadata);
	case FEATURE_CACHE:
		return put_caches(b, c);
	case FEATURE_SAMPLE_TIME:
		return put_sample_times(b, metadata);
	case FEATURE_MEM_TOPOLOGY:
		return put_memory_topology(b, c);
	case FEATURE_COMPRESSED:
		return put_compression(b, metadata);
	case FEATURE_CPU_PMU_CAPS:
		put_text(b, "# cpu pmu capabilities: ");
		return put_list_line(b, "%t=%t", &c);
	case FEATURE_CLOCK_DATA:
		return put_clock(b, metadata);
	case FEATURE_HYBRID_TOPOLOGY:
		put_text(b, "# hybrid cpu system:\n");
		return put_each(b, "# %t cpu list : %t\n", &c);
	case FEATURE_PMU_CAPS:
		return put_pmu_capabilities(b, c);
	case FEATURE_SIMPLEPERF_META_INFO:
		return put_simpleperf_meta_info(b, c);
	default:
		if (patterns[feature])
			return put_fields(b, patterns[feature], &c);
		return put_format(b, "# feature %u (%s) : %zu bytes\n", feature,
				  feature_name(feature) ?: "unknown", c.size);
	}
}

static bool needs_show_info(unsigned feature)
{
	return feature == FEATURE_CPU_TOPOLOGY || feature == FEATURE_NUMA_TOPOLOGY ||
	       feature == FEATURE_CACHE || feature == FEATURE_MEM_TOPOLOGY ||
	       feature == FEATURE_HYBRID_TOPOLOGY;
}

static void put_missing_features(struct buffer *b, const struct metadata *metadata)
{
	struct cursor unused;

	put_text(b, "# missing features: ");
	for (unsigned feature = FEATURE_TRACING_DATA; feature <= FEATURE_CLN_SIZE; feature++)
		if (!metadata_feature(metadata, feature, &unused))
			put_format(b, "%s ", feature_name(feature));
	put_u8(b, '\n');
}

void put_header(struct buffer *b, const struct reader *reader, bool in_full)
{
	const struct reader_info *info = reader_info(reader);
	const struct metadata *metadata = reader_metadata(reader);
	struct cursor bytes;

	put_text(b, "# ========\n");
	if (date_is_known(info->modified)) {
		put_text(b, "# captured on    : ");
		put_date(b, false, info->modified);
		put_u8(b, '\n');
	}
	put_format(b,
		   "# header version : 1\n# data offset    : %" PRIu64 "\n"
		   "# data size      : %" PRIu64 "\n# feat offset    : %" PRIu64 "\n",
		   info->data_offset, info->data_size, info->data_offset + info->data_size);
	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
		if (feature == FEATURE_EVENT_DESC)
			put_events(b, metadata);
		if (!metadata_feature(metadata, feature, &bytes))
			continue;
		if (needs_show_info(feature) && !in_full)
			put_format(b, "# %s info available, use -I to display\n",
				   feature_name(feature));
		else
			put_feature(b, metadata, feature, bytes);
	}
	put_missing_features(b, metadata);
	put_text(b, "# ========\n#\n");
}
