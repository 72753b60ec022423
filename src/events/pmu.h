/* Performance monitoring units, as sysfs describes them. */
#pragma once

#include "base/dir_list.h"
#include "events/spec.h"

struct pmu {
	int dir; /* fd of its sysfs directory */
	const char *name;
	uint32_t type;
};

#define SCOPED_PMU(variable) SCOPED(pmu_close) struct pmu variable = { .dir = -1 }

/* The bits of an attr's config word that one term fills, least significant first. */
struct pmu_format {
	unsigned word; /* 0 for config, 1 for config1... */
	uint64_t mask;
};

/* Opens a sysfs directory, such as "devices/system/cpu". Returns -1 if it does not exist. */
int sysfs_open(const struct event_sources *sources, const char *path);

/* These append names to the list. A machine may have no PMU, so they fail only when out of
 * memory. */
bool pmu_list_all(struct dir_list *pmus, const struct event_sources *sources,
		  struct reel_error *err);
/* Lists the core PMUs of a hybrid CPU, and nothing on any other CPU. */
bool pmu_list_hybrid(struct dir_list *pmus, const struct event_sources *sources,
		     struct reel_error *err);
bool pmu_list_aliases(struct dir_list *aliases, const struct pmu *pmu, struct reel_error *err);

/* Returns false if there is no such PMU. `name` is borrowed, and must outlive `pmu`. */
bool pmu_open(struct pmu *pmu, const struct event_sources *sources, const char *name);
void pmu_close(struct pmu *pmu);

bool pmu_has(const struct pmu *pmu, const char *file);
/* Returns the number in one of the PMU's files, or 0 if there is no such file. */
uint64_t pmu_read_number(const struct pmu *pmu, const char *file, int base);
bool pmu_is_core(const struct pmu *pmu);
/* Adds the CPUs that the PMU covers to the list, or nothing if it does not say. */
bool pmu_read_cpus(const struct pmu *pmu, int_list *cpus, struct reel_error *err);
bool pmu_lists_cpu(const struct event_sources *sources, const char *name, int cpu);
/* Both return false if the PMU has no such name. Aliases are case-insensitive. */
bool pmu_find_format(const struct pmu *pmu, const char *term, struct pmu_format *format);
bool pmu_find_alias(const struct pmu *pmu, const char *alias, char *terms, size_t size);

/* Returns whether a name in -e selects this PMU: "imc" and "uncore_imc*" both match
 * uncore_imc_0. */
bool pmu_name_matches(const char *parsed, const char *name);
