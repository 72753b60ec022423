/* Made-up trees: the sysfs of machines called plain, hybrid, arm and big-little, and a tracefs,
 * `tracing`. */
#pragma once

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/common.h"

#define PMUS "/bus/event_source/devices/"

static const char *const machine_files[][2] = {
	{ "plain" PMUS "cpu/type", "4" },
	{ "plain" PMUS "cpu/format/event", "config:0-7,32-35" },
	{ "plain" PMUS "cpu/format/umask", "config:8-15" },
	{ "plain" PMUS "cpu/format/edge", "config:18" },
	{ "plain" PMUS "cpu/format/ldlat", "config1:0-15" },
	{ "plain" PMUS "cpu/format/far", "config3:0-7" },
	{ "plain" PMUS "cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3" },
	{ "plain" PMUS "cpu/events/open", "event=0x2,umask=?" },
	{ "plain" PMUS "cpu/caps/branches", "32" },
	{ "plain" PMUS "uncore_imc_0/type", "20" },
	{ "plain" PMUS "uncore_imc_0/cpumask", "0,4" },
	{ "plain" PMUS "uncore_imc_0/format/event", "config:0-7" },
	{ "plain" PMUS "uncore_imc_0/events/reads", "event=4" },
	{ "plain" PMUS "uncore_imc_0/events/reads.unit", "MiB" },
	{ "plain" PMUS "uncore_imc_1/type", "21" },
	{ "plain" PMUS "uncore_imc_1/cpumask", "0,4" },
	{ "plain" PMUS "uncore_imc_1/format/event", "config:0-7" },
	{ "plain" PMUS "uncore_imc_1/events/reads", "event=4" },
	{ "plain" PMUS "intel_pt/type", "8" },
	{ "plain" PMUS "intel_pt/nr_addr_filters", "2" },
	{ "hybrid" PMUS "cpu_core/type", "4" },
	{ "hybrid" PMUS "cpu_core/cpus", "0-3" },
	{ "hybrid" PMUS "cpu_core/format/event", "config:0-7" },
	{ "hybrid" PMUS "cpu_core/events/slots", "event=0x40" },
	{ "hybrid" PMUS "cpu_core/caps/pmu_name", "alderlake_hybrid" },
	{ "hybrid" PMUS "cpu_atom/type", "10" },
	{ "hybrid" PMUS "cpu_atom/cpus", "4-5" },
	{ "arm" PMUS "armv8_pmuv3_0/type", "9" },
	{ "arm" PMUS "armv8_pmuv3_0/cpus", "0-7" },
	{ "big-little" PMUS "armv8_cortex_a53/type", "9" },
	{ "big-little" PMUS "armv8_cortex_a53/cpus", "0-3" },
	{ "big-little" PMUS "armv8_cortex_a72/type", "10" },
	{ "big-little" PMUS "armv8_cortex_a72/cpus", "4-5" },
	{ "big-little" PMUS "arm_spe_0/type", "11" },
	{ "big-little" PMUS "arm_spe_0/cpumask", "4-5" },
	{ "tracing/events/header_page", "page" },
	{ "tracing/events/header_event", "event" },
	{ "tracing/events/enable", "0" },
	{ "tracing/events/sched/enable", "0" },
	{ "tracing/events/sched/sched_switch/id", "300" },
	{ "tracing/events/sched/sched_switch/format", "switch" },
	{ "tracing/events/sched/sched_wakeup/id", "301" },
	{ "tracing/events/sched/sched_wakeup/format", "wakeup" },
	{ "tracing/events/rbd/request/id", "302" },
	{ "tracing/events/probe/keep/id", "303" },
	{ "tracing/events/ftrace/print/id", "5" },
	{ "tracing/events/ftrace/print/format", "print" },
};

/* Creates the trees in a new directory, from a template for mkdtemp. */
static inline bool make_machines(char *root)
{
	if (!mkdtemp(root))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(machine_files); i++) {
		char path[PATH_MAX];

		snprintf(path, sizeof path, "%s/%s", root, machine_files[i][0]);
		for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
			*slash = 0;
			mkdir(path, 0700);
			*slash = '/';
		}
		SCOPED_CLOSE int fd = creat(path, 0600);
		if (dprintf(fd, "%s\n", machine_files[i][1]) < 0)
			return false;
	}
	return true;
}

static inline int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
			       UNUSED struct FTW *walk)
{
	return remove(path);
}

static inline bool remove_machines(const char *root)
{
	return nftw(root, remove_entry, 16, FTW_DEPTH) == 0;
}
