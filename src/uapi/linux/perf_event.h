/* The system's header, and what we use of the ABI that came after Linux 4.18. A program built on
 * an old distribution must still record on new kernels, and read their files. */
#pragma once

#include <linux/version.h>

#if LINUX_VERSION_CODE >= KERNEL_VERSION(5, 13, 0)
#include_next <linux/perf_event.h>
#else
/* The system's attr is too short, so it is put aside under another name. */
#define perf_event_attr system_perf_event_attr
#include_next <linux/perf_event.h>
#undef perf_event_attr

struct perf_event_attr {
	__u32 type, size;
	__u64 config;
	union {
		__u64 sample_period, sample_freq;
	};
	__u64 sample_type, read_format;
	__u64 disabled : 1, inherit : 1, pinned : 1, exclusive : 1, exclude_user : 1,
		exclude_kernel : 1, exclude_hv : 1, exclude_idle : 1, mmap : 1, comm : 1, freq : 1,
		inherit_stat : 1, enable_on_exec : 1, task : 1, watermark : 1, precise_ip : 2,
		mmap_data : 1, sample_id_all : 1, exclude_host : 1, exclude_guest : 1,
		exclude_callchain_kernel : 1, exclude_callchain_user : 1, mmap2 : 1, comm_exec : 1,
		use_clockid : 1, context_switch : 1, write_backward : 1, namespaces : 1,
		ksymbol : 1, bpf_event : 1, aux_output : 1, cgroup : 1, text_poke : 1, build_id : 1,
		inherit_thread : 1, remove_on_exec : 1, sigtrap : 1, reserved_flags : 26;
	union {
		__u32 wakeup_events, wakeup_watermark;
	};
	__u32 bp_type;
	union {
		__u64 bp_addr, config1;
	};
	union {
		__u64 bp_len, config2;
	};
	__u64 branch_sample_type, sample_regs_user;
	__u32 sample_stack_user;
	__s32 clockid;
	__u64 sample_regs_intr;
	__u32 aux_watermark;
	__u16 sample_max_stack, reserved_16;
	__u32 aux_sample_size, reserved_32;
	__u64 sig_data;
};

/* A distribution may have backported any of these. A macro hides an enumerator, but another macro
 * must be removed first. */
#undef PERF_ATTR_SIZE_VER7
#undef PERF_PMU_TYPE_SHIFT
#undef PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER
#undef PERF_RECORD_MISC_FORK_EXEC
#undef PERF_RECORD_MISC_MMAP_BUILD_ID
#undef PERF_SAMPLE_WEIGHT_TYPE

#define PERF_ATTR_SIZE_VER7 128
#define PERF_COUNT_SW_CGROUP_SWITCHES 11
#define PERF_PMU_TYPE_SHIFT 32
#define PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER (1 << 0)
#define PERF_RECORD_MISC_FORK_EXEC (1 << 13)
#define PERF_RECORD_MISC_MMAP_BUILD_ID (1 << 14)
#define PERF_SAMPLE_BRANCH_HW_INDEX (1 << 17)
#define PERF_SAMPLE_AUX (1 << 20)
#define PERF_SAMPLE_CGROUP (1 << 21)
#define PERF_SAMPLE_DATA_PAGE_SIZE (1 << 22)
#define PERF_SAMPLE_CODE_PAGE_SIZE (1 << 23)
#define PERF_SAMPLE_WEIGHT_STRUCT (1 << 24)
#define PERF_SAMPLE_WEIGHT_TYPE (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 0, 0)
#define PERF_FORMAT_LOST (1 << 4)
#endif
