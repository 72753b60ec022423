/* The fields of kernel structs that the BPF program reads. libbpf finds their offsets in the
 * running kernel's BTF. */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct mm_struct {
	unsigned long start_code, end_code, start_stack;
};

struct upid {
	int nr;
	void *ns;
};

struct pid {
	struct upid numbers[1];
};

struct pid_namespace {
	unsigned int level;
};

struct thread_struct {
	unsigned long fsbase; /* x86-64 */
	struct {
		unsigned long tp_value; /* aarch64 */
	} uw;
};

struct task_struct {
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct thread_struct thread;
};

struct perf_event {
	struct pid_namespace *ns;
};

struct perf_sample_data {
	__u64 sample_flags; /* from Linux 6.1 */
	__u64 time;
};

#pragma clang attribute pop

/* What the program's context really points to: bpf_perf_event_data_kern. */
struct overflow_context {
	void *regs;
	struct perf_sample_data *data;
	struct perf_event *event;
};
