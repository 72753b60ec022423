/* Performance monitoring units, as sysfs describes them. */
#pragma once

#include "base/dir_list.h"
#include "events/spec.h"

struct pmu {
	int dir; /* its folder */
	const char *name;
	uint32_t type;
};

#define SCOPED_PMU(variable) SCOPED(pmu_close) struct pmu variable = { .dir = -1 }

/* The bits of an attr that one term fills, lowest first. */
struct pmu_format {
	unsigned word; /* 0 for config, 1 for config1... */
	uint64_t mask;
};

/* Opens a folder of sysfs, such as "devices/system/cpu". Gives -1 if it is not there. */
int sysfs_open(const struct event_sources *sources, const char *path);

/* Each adds names. A machine may have no PMU at all, so only a lack of memory is a failure. */
bool pmu_list_all(struct dir_list *pmus, const struct event_sources *sources,
		  struct reel_error *err);
/* The PMUs of the kinds of core, if the CPU has more than one kind. */
bool pmu_list_hybrid(struct dir_list *pmus, const struct event_sources *sources,
		     struct reel_error *err);
bool pmu_list_aliases(struct dir_list *aliases, const struct pmu *pmu, struct reel_error *err);

/* False if there is none of that name. The name stays the caller's. */
bool pmu_open(struct pmu *pmu, const struct event_sources *sources, const char *name);
void pmu_close(struct pmu *pmu);

bool pmu_has(const struct pmu *pmu, const char *file);
/* Returns the number in one of the PMU's files, or 0 if there is no such file. */
uint64_t pmu_read_number(const struct pmu *pmu, const char *file, int base);
bool pmu_is_core(const struct pmu *pmu);
/* Both are false if the PMU has no such name. An alias's case does not matter. */
bool pmu_find_format(const struct pmu *pmu, const char *term, struct pmu_format *format);
bool pmu_find_alias(const struct pmu *pmu, const char *alias, char *terms, size_t size);

/* Whether a name as typed means this PMU: "imc" and "uncore_imc*" both mean uncore_imc_0. */
bool pmu_name_matches(const char *parsed, const char *name);
