#include "capture/host_features.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/file.h"
#include "events/pmu.h"
#include "format/encode.h"
#include "tracepoint/tracefs.h"

#define CPU_DIR "devices/system/cpu"

enum { LINE_SIZE = 4096 }; /* the maximum size of a sysfs file */

/* A u32 count in a buffer, updated as entries are appended after it. */
struct entry_count {
	size_t at;
	uint32_t count;
};

static struct entry_count begin_count(struct buffer *b)
{
	struct entry_count entries = { .at = b->size };

	put_u32(b, 0);
	return entries;
}

static void count_entry(struct buffer *b, struct entry_count *entries)
{
	entries->count++;
	if (!b->failed)
		store_u32(b->data + entries->at, entries->count, b->swap);
}

static void int_list_free(int_list *list)
{
	array_free(list);
}

static bool put_nonempty_string(struct buffer *b, const char *text)
{
	put_feature_string(b, text);
	return *text;
}

static bool put_kernel_name(struct buffer *b, enum feature feature)
{
	struct utsname names;

	return uname(&names) == 0 &&
	       put_nonempty_string(b, feature == FEATURE_HOSTNAME ? names.nodename
				      : feature == FEATURE_ARCH	  ? names.machine
								  : names.release);
}

/* Reads a CPU list such as "present". *span is its highest CPU plus one, and *count its length. */
static bool count_cpus(int dir, const char *list, uint32_t *span, uint32_t *count)
{
	char line[LINE_SIZE];
	struct reel_error ignored;
	SCOPED(int_list_free) int_list cpus = { 0 };
	bool known =
		read_line(dir, list, line, sizeof line) && parse_int_list(line, &cpus, &ignored);

	*span = known ? cpus.items[cpus.count - 1] + 1 : get_nprocs_conf();
	*count = known ? cpus.count : (size_t)get_nprocs();
	return known;
}

/* Returns nr_cpus_available, the number of entries that every per-CPU feature must have. It covers
 * the CPUs that may yet be plugged in, because perf moves a sample of any other CPU to CPU 0. */
static uint32_t available_cpus(int dir)
{
	uint32_t possible, present, online, ignored;

	if (!count_cpus(dir, "possible", &possible, &ignored))
		possible = 0;
	count_cpus(dir, "present", &present, &ignored);
	count_cpus(dir, "online", &online, &ignored);
	return MAX(possible, MAX(present, online));
}

static bool put_cpu_counts(struct buffer *b, const struct event_sources *sources)
{
	SCOPED_CLOSE int dir = sysfs_open(sources, CPU_DIR);
	uint32_t online, ignored;

	count_cpus(dir, "online", &ignored, &online);
	put_u32(b, available_cpus(dir));
	put_u32(b, online);
	return true;
}

/* Returns the value of the line "KEY : VALUE", with runs of spaces collapsed, or "". */
static const char *find_value(const char *text, const char *key, char *value, size_t size)
{
	const char *at = strstr(text, key);
	size_t length = 0;

	at = at ? at + strlen(key) + strspn(at + strlen(key), " \t:") : "";
	for (; *at && *at != '\n' && length + 1 < size; at++)
		if (*at != ' ' || (at[1] != ' ' && at[1] != '\n'))
			value[length++] = *at;
	value[length] = 0;
	return value;
}

/* The read is short, so that the kernel formats only the first CPU's entry. */
static bool put_cpu_description(struct buffer *b)
{
	char text[1024], value[256];

	return read_line(AT_FDCWD, "/proc/cpuinfo", text, sizeof text) &&
	       put_nonempty_string(b, find_value(text, "model name", value, sizeof value));
}

static bool put_cpu_id(struct buffer *b, UNUSED const struct event_sources *sources)
{
	char text[64] = "";
#ifdef __x86_64__
	unsigned vendor[3], signature, ignored[3];

	__cpuid(0, ignored[0], vendor[0], vendor[2], vendor[1]);
	__cpuid(1, signature, ignored[0], ignored[1], ignored[2]);
	unsigned family = signature >> 8 & 15, model = signature >> 4 & 15;
	model += family >= 6 ? signature >> 12 & 0xf0 : 0;
	family += family == 15 ? signature >> 20 & 0xff : 0;
	snprintf(text, sizeof text, "%.12s,%u,%u,%u", (const char *)vendor, family, model,
		 signature & 15);
#else
	SCOPED_CLOSE int dir = sysfs_open(sources, CPU_DIR);

	read_line(dir, "cpu0/regs/identification/midr_el1", text, sizeof text);
#endif
	return put_nonempty_string(b, text);
}

static bool put_total_memory(struct buffer *b)
{
	struct sysinfo info;

	if (sysinfo(&info) != 0)
		return false;
	put_u64(b, (uint64_t)info.totalram * info.mem_unit / KIB);
	return true;
}

static bool read_cpu_file(int dir, uint32_t cpu, const char *file, char line[LINE_SIZE])
{
	char path[PATH_MAX];

	snprintf(path, sizeof path, "cpu%u/%s", cpu, file);
	return read_line(dir, path, line, LINE_SIZE);
}

/* Each CPU set is described once, by its lowest member, so the other members' files are not
 * read. */
static bool is_new_cpu_set(int_list *covered, int dir, uint32_t cpu, const char *file,
			   char line[LINE_SIZE])
{
	struct reel_error ignored;

	return !int_list_has(covered, cpu) && read_cpu_file(dir, cpu, file, line) &&
	       parse_int_list(line, covered, &ignored);
}

/* perf computes the size of each topology section by assuming strings padded to 64 bytes. */
static void put_topology_string(struct buffer *b, const char *text)
{
	size_t length = strlen(text), padded = align_up(length + 1, 64);

	put_u32(b, padded);
	put_text(b, text);
	put_repeated(b, 0, padded - length);
}

static bool put_siblings(struct buffer *b, int dir, uint32_t cpus, const char *file)
{
	SCOPED(int_list_free) int_list covered = { 0 };
	struct entry_count sets = begin_count(b);
	char line[LINE_SIZE];

	for (uint32_t cpu = 0; cpu < cpus; cpu++)
		if (is_new_cpu_set(&covered, dir, cpu, file, line)) {
			put_topology_string(b, line);
			count_entry(b, &sets);
		}
	return sets.count;
}

/* Reads one of a CPU's topology ids. Returns -1 for an offline CPU, which has none. */
static uint32_t cpu_number(int dir, uint32_t cpu, const char *file)
{
	char line[LINE_SIZE];

	return read_cpu_file(dir, cpu, file, line) ? strtol(line, NULL, 10) : -1;
}

static bool put_cpu_topology(struct buffer *b, const struct event_sources *sources)
{
	SCOPED_CLOSE int dir = sysfs_open(sources, CPU_DIR);
	uint32_t cpus = available_cpus(dir);

	if (!put_siblings(b, dir, cpus, "topology/core_siblings_list") ||
	    !put_siblings(b, dir, cpus, "topology/thread_siblings_list"))
		return false;
	for (uint32_t cpu = 0; cpu < cpus; cpu++) {
		uint32_t socket = cpu_number(dir, cpu, "topology/physical_package_id");

		put_u32(b, cpu_number(dir, cpu, "topology/core_id"));
		/* Some hypervisors number sockets sparsely. If a socket id exceeds the CPU count,
		 * perf ignores all later features, and so cannot read compressed records. */
		put_u32(b, socket <= cpus ? socket : UINT32_MAX);
	}
	put_siblings(b, dir, cpus, "topology/die_cpus_list");
	for (uint32_t cpu = 0; cpu < cpus; cpu++)
		put_u32(b, cpu_number(dir, cpu, "topology/die_id"));
	return true;
}

static bool put_numa_topology(struct buffer *b, const struct event_sources *sources)
{
	SCOPED_CLOSE int dir = sysfs_open(sources, "devices/system/node");
	SCOPED_DIR_LIST directory = { 0 };
	struct entry_count nodes = begin_count(b);

	dir_list_read(&directory, dir, ".");
	array_for (name, &directory.names) {
		char memory[LINE_SIZE], cpus[LINE_SIZE], value[32];
		SCOPED_CLOSE int node =
			starts_with(*name, "node") ? openat(dir, *name, O_PATH | O_CLOEXEC) : -1;

		if (!read_line(node, "meminfo", memory, sizeof memory) ||
		    !read_line(node, "cpulist", cpus, sizeof cpus))
			continue;
		put_u32(b, strtoul(*name + strlen("node"), NULL, 10));
		put_u64(b, strtoull(find_value(memory, "MemTotal", value, sizeof value), NULL, 10));
		put_u64(b, strtoull(find_value(memory, "MemFree", value, sizeof value), NULL, 10));
		put_feature_string(b, cpus);
		count_entry(b, &nodes);
	}
	return nodes.count;
}

static void put_cache(struct buffer *b, int dir, uint32_t cpu, unsigned index)
{
	static const char *const files[] = {
		"level", "coherency_line_size", "number_of_sets", "ways_of_associativity", "type",
		"size",
	};
	enum { NUMBERS = 4 };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		char file[64], line[LINE_SIZE] = "";

		snprintf(file, sizeof file, "cache/index%u/%s", index, files[i]);
		read_cpu_file(dir, cpu, file, line);
		if (i < NUMBERS)
			put_u32(b, strtoul(line, NULL, 10));
		else
			put_feature_string(b, line);
	}
}

static bool put_caches(struct buffer *b, const struct event_sources *sources)
{
	SCOPED_CLOSE int dir = sysfs_open(sources, CPU_DIR);
	uint32_t cpus, ignored;

	count_cpus(dir, "present", &cpus, &ignored);
	put_u32(b, 1); /* version */
	struct entry_count caches = begin_count(b);
	for (unsigned index = 0, before = UINT_MAX; before != caches.count; index++) {
		SCOPED(int_list_free) int_list covered = { 0 };
		char file[64], sharers[LINE_SIZE];

		before = caches.count;
		snprintf(file, sizeof file, "cache/index%u/shared_cpu_list", index);
		for (uint32_t cpu = 0; cpu < cpus; cpu++)
			if (is_new_cpu_set(&covered, dir, cpu, file, sharers)) {
				put_cache(b, dir, cpu, index);
				put_feature_string(b, sharers);
				count_entry(b, &caches);
			}
	}
	return caches.count;
}

static bool put_capabilities(struct buffer *b, const struct pmu *pmu)
{
	SCOPED_DIR_LIST caps = { 0 };
	struct entry_count entries = begin_count(b);

	dir_list_read(&caps, pmu->dir, "caps");
	array_for (name, &caps.names) {
		char path[PATH_MAX], value[LINE_SIZE];

		snprintf(path, sizeof path, "caps/%s", *name);
		if (!read_line(pmu->dir, path, value, sizeof value))
			continue;
		put_feature_string(b, *name);
		put_feature_string(b, value);
		count_entry(b, &entries);
	}
	return entries.count;
}

static bool put_cpu_capabilities(struct buffer *b, const struct event_sources *sources)
{
	SCOPED_PMU(pmu);

	return pmu_open(&pmu, sources, "cpu") && put_capabilities(b, &pmu);
}

/* Appends a PMU's entry of PMU_MAPPINGS, HYBRID_TOPOLOGY or PMU_CAPS. Returns false if it has
 * none. */
static bool put_pmu_entry(struct buffer *b, enum feature feature, const struct pmu *pmu)
{
	char cpus[LINE_SIZE];

	if (feature == FEATURE_PMU_MAPPINGS)
		put_u32(b, pmu->type);
	if (feature == FEATURE_PMU_CAPS &&
	    (strcmp(pmu->name, "cpu") == 0 || !put_capabilities(b, pmu)))
		return false;
	put_feature_string(b, pmu->name);
	return feature != FEATURE_HYBRID_TOPOLOGY ||
	       (read_line(pmu->dir, "cpus", cpus, sizeof cpus) && put_nonempty_string(b, cpus));
}

static bool put_pmus(struct buffer *b, enum feature feature, const struct event_sources *sources)
{
	SCOPED_DIR_LIST pmus = { 0 };
	struct entry_count entries = begin_count(b);
	struct reel_error ignored;

	if (!(feature == FEATURE_HYBRID_TOPOLOGY ? pmu_list_hybrid : pmu_list_all)(&pmus, sources,
										   &ignored))
		return false;
	array_for (name, &pmus.names) {
		size_t start = b->size;
		SCOPED_PMU(pmu);

		if (pmu_open(&pmu, sources, *name) && put_pmu_entry(b, feature, &pmu))
			count_entry(b, &entries);
		else if (!b->failed)
			b->size = start;
	}
	return entries.count;
}

static bool put_payload(struct buffer *b, enum feature feature, const struct event_sources *sources)
{
	switch (feature) {
	case FEATURE_HOSTNAME:
	case FEATURE_OSRELEASE:
	case FEATURE_ARCH:
		return put_kernel_name(b, feature);
	case FEATURE_VERSION:
		return put_nonempty_string(b, "perfreel " PERFREEL_VERSION);
	case FEATURE_NRCPUS:
		return put_cpu_counts(b, sources);
	case FEATURE_CPUDESC:
		return put_cpu_description(b);
	case FEATURE_CPUID:
		return put_cpu_id(b, sources);
	case FEATURE_TOTAL_MEM:
		return put_total_memory(b);
	case FEATURE_CPU_TOPOLOGY:
		return put_cpu_topology(b, sources);
	case FEATURE_NUMA_TOPOLOGY:
		return put_numa_topology(b, sources);
	case FEATURE_CACHE:
		return put_caches(b, sources);
	case FEATURE_CPU_PMU_CAPS:
		return put_cpu_capabilities(b, sources);
	case FEATURE_PMU_MAPPINGS:
	case FEATURE_HYBRID_TOPOLOGY:
	case FEATURE_PMU_CAPS:
		return put_pmus(b, feature, sources);
	default:
		return false;
	}
}

bool put_host_feature(struct buffer *b, enum feature feature, const struct event_sources *sources)
{
	size_t start = b->size;

	if (put_payload(b, feature, sources))
		return true;
	if (!b->failed)
		b->size = start;
	return false;
}

bool put_specs_tracing_data(struct buffer *b, const struct event_specs *specs,
			    const struct event_sources *sources, struct reel_error *err)
{
	SCOPED_FREE struct tracefs_event *events = allocate(specs->list.count, sizeof *events, err);
	size_t count = 0;

	if (!events)
		return false;
	array_for (spec, &specs->list)
		if (spec->attr.type == PERF_TYPE_TRACEPOINT)
			events[count++] = (struct tracefs_event){ .id = spec->attr.config,
								  .name = spec->tracepoint };
	return !count || put_tracing_data(b, events, count, sources->tracefs, err);
}
