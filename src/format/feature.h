/* Feature sections (perf's HEADER_*), which describe a recording and its machine. */
#pragma once

#include "base/cursor.h"

#define FEATURES(X)            \
	X(TRACING_DATA, 1)     \
	X(BUILD_ID, 2)         \
	X(HOSTNAME, 3)         \
	X(OSRELEASE, 4)        \
	X(VERSION, 5)          \
	X(ARCH, 6)             \
	X(NRCPUS, 7)           \
	X(CPUDESC, 8)          \
	X(CPUID, 9)            \
	X(TOTAL_MEM, 10)       \
	X(CMDLINE, 11)         \
	X(EVENT_DESC, 12)      \
	X(CPU_TOPOLOGY, 13)    \
	X(NUMA_TOPOLOGY, 14)   \
	X(BRANCH_STACK, 15)    \
	X(PMU_MAPPINGS, 16)    \
	X(GROUP_DESC, 17)      \
	X(AUXTRACE, 18)        \
	X(STAT, 19)            \
	X(CACHE, 20)           \
	X(SAMPLE_TIME, 21)     \
	X(MEM_TOPOLOGY, 22)    \
	X(CLOCKID, 23)         \
	X(DIR_FORMAT, 24)      \
	X(BPF_PROG_INFO, 25)   \
	X(BPF_BTF, 26)         \
	X(COMPRESSED, 27)      \
	X(CPU_PMU_CAPS, 28)    \
	X(CLOCK_DATA, 29)      \
	X(HYBRID_TOPOLOGY, 30) \
	X(PMU_CAPS, 31)        \
	X(CPU_DOMAIN_INFO, 32) \
	X(E_MACHINE, 33)       \
	X(CLN_SIZE, 34)

#define FOREIGN_FEATURES(X)                  \
	X(SIMPLEPERF_FILE, 128)              \
	X(SIMPLEPERF_META_INFO, 129)         \
	X(SIMPLEPERF_DEBUG_UNWIND, 130)      \
	X(SIMPLEPERF_DEBUG_UNWIND_FILE, 131) \
	X(SIMPLEPERF_FILE2, 132)             \
	X(SIMPLEPERF_ETM_BRANCH_LIST, 133)   \
	X(SIMPLEPERF_INIT_MAP, 134)          \
	X(HIPERF_FILES_SYMBOL, 192)          \
	X(HIPERF_WORKLOAD_CMD, 193)          \
	X(HIPERF_RECORD_TIME, 194)           \
	X(HIPERF_CPU_OFF, 195)               \
	X(HIPERF_HM_DEVHOST, 196)            \
	X(HIPERF_FILES_UNISTACK_TABLE, 197)

enum feature {
#define X(name, bit) FEATURE_##name = (bit),
	FEATURES(X) FOREIGN_FEATURES(X)
#undef X
};

enum { FEATURE_COUNT = 256 };

/* Returns NULL for an unknown feature. */
const char *feature_name(unsigned feature);
/* Consumes a u32 length and that many bytes, which hold a C string. Returns "" on failure. */
const char *take_feature_string(struct cursor *c);
/* Returns whether the counts and lengths in a feature are in bounds; true for unknown layouts. */
bool feature_is_valid(unsigned feature, struct cursor bytes);
