#include "events/pmu.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"

#define PMU_DIR "bus/event_source/devices"

int sysfs_open(const struct event_sources *sources, const char *path)
{
	char whole[PATH_MAX];

	snprintf(whole, sizeof whole, "%s/%s", sources->sysfs ? sources->sysfs : "/sys", path);
	return open(whole, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static bool read_if_present(struct dir_list *directory, int dir, const char *path,
			    struct reel_error *err)
{
	return dir_list_read(directory, dir, path) || errno != ENOMEM || fail_no_memory(err);
}

bool pmu_list_all(struct dir_list *pmus, const struct event_sources *sources,
		  struct reel_error *err)
{
	SCOPED_CLOSE int dir = sysfs_open(sources, PMU_DIR);

	return read_if_present(pmus, dir, ".", err);
}

bool pmu_list_hybrid(struct dir_list *pmus, const struct event_sources *sources,
		     struct reel_error *err)
{
	SCOPED_CLOSE int dir = sysfs_open(sources, PMU_DIR);
	size_t kept = 0;

	if (faccessat(dir, "cpu", F_OK, 0) == 0)
		return true;
	if (!read_if_present(pmus, dir, ".", err))
		return false;
	array_for (name, &pmus->names) {
		char path[PATH_MAX], cpus[2];

		snprintf(path, sizeof path, "%s/cpus", *name);
		if (!read_line(dir, path, cpus, sizeof cpus) || !*cpus)
			continue;
		/* cpu_core comes first, as it does in perf. */
		size_t at = strcmp(*name, "cpu_core") == 0 ? 0 : kept;
		const char *core = *name;
		memmove(pmus->names.items + at + 1, pmus->names.items + at,
			(kept++ - at) * sizeof core);
		pmus->names.items[at] = core;
	}
	pmus->names.count = kept > 1 ? kept : 0;
	return true;
}

bool pmu_list_aliases(struct dir_list *aliases, const struct pmu *pmu, struct reel_error *err)
{
	size_t kept = 0;

	if (!read_if_present(aliases, pmu->dir, "events", err))
		return false;
	array_for (name, &aliases->names)
		if (!ends_with(*name, ".scale") && !ends_with(*name, ".unit") &&
		    !ends_with(*name, ".per-pkg") && !ends_with(*name, ".snapshot"))
			aliases->names.items[kept++] = *name;
	aliases->names.count = kept;
	return true;
}

bool pmu_open(struct pmu *pmu, const struct event_sources *sources, const char *name)
{
	char path[PATH_MAX];
	int64_t type;

	snprintf(path, sizeof path, PMU_DIR "/%s", name);
	SCOPED_CLOSE int dir = sysfs_open(sources, path);
	if (!read_number(dir, "type", &type))
		return false;
	*pmu = (struct pmu){ .dir = move_fd(&dir), .name = name, .type = type };
	return true;
}

void pmu_close(struct pmu *pmu)
{
	close_fd(&pmu->dir);
}

bool pmu_has(const struct pmu *pmu, const char *file)
{
	return faccessat(pmu->dir, file, F_OK, 0) == 0;
}

uint64_t pmu_read_number(const struct pmu *pmu, const char *file, int base)
{
	char line[32];

	return read_line(pmu->dir, file, line, sizeof line) ? strtoull(line, NULL, base) : 0;
}

bool pmu_is_core(const struct pmu *pmu)
{
	return strcmp(pmu->name, "cpu") == 0 || pmu_has(pmu, "cpus");
}

bool pmu_read_cpus(const struct pmu *pmu, int_list *cpus, struct reel_error *err)
{
	SCOPED_BUFFER text = { 0 };

	read_file(pmu->dir, pmu_is_core(pmu) ? "cpus" : "cpumask", &text);
	text.size = strcspn(buffer_string(&text), "\n");
	return buffer_check(&text, err) &&
	       (!text.size || parse_int_list(buffer_string(&text), cpus, err));
}

bool pmu_lists_cpu(const struct event_sources *sources, const char *name, int cpu)
{
	struct reel_error ignored;
	int_list cpus = { 0 };
	SCOPED_PMU(pmu);
	bool is_listed = pmu_open(&pmu, sources, name) && pmu_read_cpus(&pmu, &cpus, &ignored) &&
			 int_list_has(&cpus, cpu);

	array_free(&cpus);
	return is_listed;
}

/* A format file looks like "config1:0-7,32". */
bool pmu_find_format(const struct pmu *pmu, const char *term, struct pmu_format *format)
{
	char path[PATH_MAX], line[256];
	struct reel_error ignored;
	int_list bits = { 0 };

	snprintf(path, sizeof path, "format/%s", term);
	if (!read_line(pmu->dir, path, line, sizeof line) || !starts_with(line, "config"))
		return false;
	const char *at = line + strlen("config");
	*format = (struct pmu_format){ .word = isdigit((uint8_t)*at) ? *at++ - '0' : 0 };
	if (*at == ':' && parse_int_list(at + 1, &bits, &ignored))
		array_for (bit, &bits)
			format->mask |= *bit < 64 ? UINT64_C(1) << *bit : 0;
	array_free(&bits);
	return format->mask != 0;
}

bool pmu_find_alias(const struct pmu *pmu, const char *alias, char *terms, size_t size)
{
	SCOPED_DIR_LIST aliases = { 0 };
	struct reel_error ignored;
	char path[PATH_MAX];

	pmu_list_aliases(&aliases, pmu, &ignored);
	array_for (name, &aliases.names)
		if (strcasecmp(*name, alias) == 0) {
			snprintf(path, sizeof path, "events/%s", *name);
			return read_line(pmu->dir, path, terms, size);
		}
	return false;
}

static bool is_instance_of(const char *family, const char *name)
{
	if (fnmatch(family, name, 0) == 0)
		return true;
	if (!*family || !starts_with(name, family))
		return false;
	const char *suffix = name + strlen(family);
	if (*suffix == '_' && suffix[1])
		return !suffix[1 + strspn(suffix + 1, "0123456789abcdef")];
	return !suffix[strspn(suffix, "0123456789")];
}

bool pmu_name_matches(const char *parsed, const char *name)
{
	return is_instance_of(parsed, name) ||
	       (starts_with(name, "uncore_") && is_instance_of(parsed, name + strlen("uncore_")));
}
