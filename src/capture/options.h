/* The options of a recording. Zero is the default for every field. */
#pragma once

#include "events/spec.h"
#include "events/target.h"
#include "format/event.h"
#include "format/user_labels.h"

#define FREQUENCY_MAX UINT64_MAX

struct sampling_options {
	uint64_t frequency, period;
	bool strict_frequency;
	struct call_graph call_graph;
	bool only_kernel_callchains, only_user_callchains;
	bool only_kernel, only_user;
	uint64_t branch_type; /* PERF_SAMPLE_BRANCH_* */
	uint64_t fields;      /* additional PERF_SAMPLE_* bits */
	uint64_t user_registers, interrupt_registers;
	bool omits_time;
	bool has_clock;
	clockid_t clock;
	enum choice inherit, data_maps;
	bool per_thread_counts;
	bool switch_events, namespaces, cgroups, cmdlines, off_cpu, waker_stacks, overwrite;
	bool no_bpf_events, no_build_ids, no_interpreters;
};

enum drain_thread_spec {
	DRAIN_BY_COUNT,
	DRAIN_BY_CPU,
	DRAIN_BY_CORE,
	DRAIN_BY_PACKAGE,
	DRAIN_BY_NODE
};

struct record_io_options {
	uint64_t ring_bytes;  /* for each CPU */
	uint64_t flush_bytes; /* a ring that holds less is not drained until the round ends */
	enum drain_thread_spec thread_spec;
	unsigned drain_threads;
	unsigned extra_blocks;	    /* additional blocks that may queue for the writer */
	unsigned realtime_priority; /* SCHED_FIFO, or 0 */
	int level;		    /* the zstd level, or 0 for no compression */
};

/* Options for an event that traces to an AUX area. */
struct aux_options {
	uint64_t area_bytes;   /* for each CPU */
	bool has_default_area; /* it may shrink to fit the limit on locked memory */
	bool takes_snapshots, snapshots_at_exit;
	uint64_t snapshot_bytes;
};

struct record_options;

/* When to switch output files, and what to do with the finished ones. */
struct rotation_options {
	bool on_request; /* a signal, a control command or an event */
	uint64_t bytes, ns;
	/* Flight recorder: buffer this much, and write only on request. */
	uint64_t keep_ns, keep_bytes;
	bool timestamp_name;
	unsigned max_files;
	uint64_t max_bytes;
	/* The files of earlier runs are part of the series. What a crash left is sealed with the
	 * function, on a thread of the recorder. Rewriting a recording lies above this layer. */
	bool resumes;
	bool (*write_sealed_copy)(const struct record_options *options, const char *from,
				  const char *to, struct reel_error *err);
	const char *hook; /* a shell command, run for each finished file */
	uint64_t hook_timeout_ns;
};

static inline bool rotation_is_on(const struct rotation_options *rotation)
{
	return rotation->on_request || rotation->bytes || rotation->ns || rotation->keep_ns;
}

struct record_totals {
	uint64_t elapsed_ns, wakeups;
	uint64_t samples, written_bytes;
	uint64_t original_bytes, compressed_bytes; /* of the records, when compressing */
	uint64_t lost, lost_sideband, throttles;
	uint64_t truncated_stacks; /* of live unwinding */
	uint64_t ring_bytes;
	uint64_t larger_ring_bytes; /* one that the limit on locked memory allows, or 0 */
	uint64_t failed_files;	    /* of a series that went on */
	bool rings_were_full, reached_max_size;
	bool may_have_uncounted_loss;
};

/* Callbacks that run on the thread of recorder_run(). Any may be NULL. */
struct record_observer {
	void (*progress)(void *context, const struct record_totals *so_far);
	void (*file_finished)(void *context, const char *path);
	void (*switched)(void *context, const char *event /* NULL: all */, bool is_enabled);
	/* Implements the control command evlist. `flag` is the command's argument, or "". */
	void (*list_event)(void *context, const struct event *event, const char *flag);
	void *context;
};

/* For a live view; see sink/slicer.h. With these, a flight recorder dumps only on request. */
struct slice_options {
	/* NULL for no slices. It takes the fd of a recording, and runs on the writing thread. */
	bool (*take)(void *context, int fd, struct reel_error *err);
	void *context;
	uint64_t interval_ns;
};

typedef ARRAY(uint64_t) time_list;

/* Everything that these fields point to must outlive the recorder. */
struct record_options {
	struct event_specs events, switch_events; /* the recorder adds its defaults */
	struct event_sources sources;
	struct target_options target;
	struct sampling_options sampling;
	struct record_io_options io;
	struct aux_options aux;
	struct rotation_options rotation;
	struct slice_options slices;
	struct user_labels labels;
	const char *output; /* "-" is stdout */
	uint64_t max_size;  /* stop once the output has this many bytes, unless 0 */
	bool no_store;
	bool trims_heap;	 /* the process does nothing else, so malloc_trim is cheap */
	bool publishes_jit_code; /* --jit */
	bool starts_disabled;
	/* Ns after the start at which events are alternately enabled and disabled. */
	time_list toggles;
	const char *control; /* fifo:CTL[,ACK] or fd:CTL[,ACK] */
	char *const *command_line;
	struct record_observer observer;
	struct notices notices;
};
