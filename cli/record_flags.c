#include "record_flags.h"

#include <ctype.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>

#include "analysis/sample_labels.h"
#include "base/buffer.h"
#include "events/registers.h"
#include "view/report/options.h"

enum { MAX_EXTRA_BLOCKS = 64, MAX_DRAIN_THREADS = 4096 };

#define MAX_RING_SIZE (UINT64_C(4) << 30)

static bool add_events(void *field, const char *value, struct reel_error *err)
{
	struct record_options *options = field;

	return event_specs_add(&options->events, value, &options->sources, err);
}

static bool add_switch_events(void *field, const char *value, struct reel_error *err)
{
	struct record_options *options = field;

	return event_specs_add(&options->switch_events, value, &options->sources, err);
}

static bool add_filter(void *field, const char *value, struct reel_error *err)
{
	return event_specs_filter(field, value, err);
}

static bool exclude_recorder(void *field, UNUSED const char *value, struct reel_error *err)
{
	SCOPED_BUFFER filter = { 0 };

	put_format(&filter, "common_pid != %d", getpid());
	return buffer_check(&filter, err) && event_specs_filter(field, buffer_string(&filter), err);
}

static bool set_positive(void *field, const char *value, struct reel_error *err)
{
	return parse_number(value, 1, INT64_MAX, field, err);
}

static bool set_frequency(void *field, const char *value, struct reel_error *err)
{
	*(uint64_t *)field = FREQUENCY_MAX;
	return strcmp(value, "max") == 0 || set_positive(field, value, err);
}

static bool enable_call_graph(void *field, UNUSED const char *value, UNUSED struct reel_error *err)
{
	struct call_graph *call_graph = field;

	call_graph->mode = call_graph->mode > CALL_GRAPH_NONE ? call_graph->mode : CALL_GRAPH_FP;
	return true;
}

static bool set_call_graph(void *field, const char *value, struct reel_error *err)
{
	return parse_call_graph(value, field, err);
}

static bool set_branch_filter(void *field, const char *value, struct reel_error *err)
{
	return parse_branch_filter(value ?: "any", field, err);
}

static bool set_registers(uint64_t *mask, const char *value, enum register_set set,
			  struct reel_error *err)
{
	SCOPED_BUFFER names = { 0 };

	if (!value || strcmp(value, "?") != 0)
		return parse_registers(value, set, mask, err);
	put_register_names(&names, set);
	printf("available registers: %s\n", buffer_string(&names));
	fflush(stdout);
	_exit(EXIT_SUCCESS); /* skips the leak checker, as a usage error does */
}

static bool set_user_registers(void *field, const char *value, struct reel_error *err)
{
	return set_registers(field, value, REGISTERS_USER, err);
}

static bool set_interrupt_registers(void *field, const char *value, struct reel_error *err)
{
	return set_registers(field, value, REGISTERS_INTERRUPT, err);
}

static bool choose_yes(void *field, UNUSED const char *value, UNUSED struct reel_error *err)
{
	*(enum choice *)field = CHOICE_YES;
	return true;
}

static bool choose_no(void *field, UNUSED const char *value, UNUSED struct reel_error *err)
{
	*(enum choice *)field = CHOICE_NO;
	return true;
}

static bool set_priority(void *field, const char *value, struct reel_error *err)
{
	uint64_t priority;

	if (!parse_number(value, 0, sched_get_priority_max(SCHED_FIFO), &priority, err))
		return false;
	*(unsigned *)field = priority;
	return true;
}

static bool set_clock(void *field, const char *value, struct reel_error *err)
{
	static const struct {
		const char *name;
		clockid_t clock;
	} clocks[] = {
		{ "monotonic", CLOCK_MONOTONIC },
		{ "mono", CLOCK_MONOTONIC },
		{ "monotonic_raw", CLOCK_MONOTONIC_RAW },
		{ "raw", CLOCK_MONOTONIC_RAW },
		{ "realtime", CLOCK_REALTIME },
		{ "real", CLOCK_REALTIME },
		{ "boottime", CLOCK_BOOTTIME },
		{ "boot", CLOCK_BOOTTIME },
		{ "tai", CLOCK_TAI },
	};
	struct sampling_options *sampling = field;
	const char *name = value + (strncasecmp(value, "CLOCK_", 6) == 0 ? 6 : 0);
	uint64_t number;
	bool is_number = parse_number(value, 0, CLOCK_TAI, &number, err);

	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++) {
		if (is_number ? (clockid_t)number != clocks[i].clock
			      : strcasecmp(name, clocks[i].name) != 0)
			continue;
		sampling->has_clock = true;
		sampling->clock = clocks[i].clock;
		return true;
	}
	fail(err, REEL_INVALID, "'%s' is not a clock that events can use", value);
	return advise(err, "give monotonic, monotonic_raw, realtime, boottime or tai");
}

/* A number without a unit is a count of pages. */
static bool set_ring_size(void *field, const char *value, struct reel_error *err)
{
	uint64_t unit =
		*value && isdigit((uint8_t)value[strlen(value) - 1]) ? sysconf(_SC_PAGESIZE) : 1;
	uint64_t *bytes = field;

	if (parse_size(value, bytes, err) && *bytes && *bytes <= MAX_RING_SIZE / unit) {
		*bytes *= unit;
		return true;
	}
	fail(err, REEL_INVALID, "'%s' is not a ring size", value);
	return advise(err, "give a number of pages, or a size up to 4G, such as 1024 or 4M");
}

/* Parses "DATA", "DATA,AUX" or ",AUX". */
static bool set_ring_sizes(void *field, const char *value, struct reel_error *err)
{
	struct record_options *options = field;
	const char *comma = strchrnul(value, ',');
	SCOPED_FREE char *first = strndup(value, comma - value);

	if (!first)
		return fail_no_memory(err);
	return (*value == ',' || set_ring_size(&options->io.ring_bytes, first, err)) &&
	       (!*comma || set_ring_size(&options->aux.area_bytes, comma + 1, err));
}

static bool set_snapshots(void *field, const char *value, struct reel_error *err)
{
	struct aux_options *aux = field;

	aux->takes_snapshots = true;
	aux->snapshots_at_exit = value && *value == 'e';
	return !value || !value[aux->snapshots_at_exit] ||
	       parse_size(value + aux->snapshots_at_exit, &aux->snapshot_bytes, err);
}

static bool add_toggle(time_list *toggles, const char *text, struct reel_error *err)
{
	uint64_t ms;

	if (!parse_number(text, 0, INT32_MAX, &ms, err))
		return false;
	if (toggles->count && ms * NS_PER_MS <= toggles->items[toggles->count - 1])
		return fail(err, REEL_INVALID, "the times must increase, as in 10-20,30-40");
	return array_push(toggles, ms * NS_PER_MS) || fail_no_memory(err);
}

static bool set_delay(void *field, const char *value, struct reel_error *err)
{
	struct record_options *options = field;
	SCOPED_FREE char *copy = strdup(value);

	options->toggles.count = 0;
	options->starts_disabled = strcmp(value, "0") != 0;
	if (!options->starts_disabled || strcmp(value, "-1") == 0)
		return true;
	for (char *rest = copy; rest;) {
		char *end = strsep(&rest, ","), *start = strsep(&end, "-");

		if (!end && (rest || options->toggles.count))
			return fail(err, REEL_INVALID,
				    "'%s' is not a delay, such as 500 or 10-20,30-40", value);
		if (!add_toggle(&options->toggles, start, err) ||
		    (end && !add_toggle(&options->toggles, end, err)))
			return false;
	}
	return copy || fail_no_memory(err);
}

static bool set_count(unsigned *count, const char *value, uint64_t max, struct reel_error *err)
{
	uint64_t number;

	if (!parse_number(value, 1, max, &number, err))
		return false;
	*count = number;
	return true;
}

static bool set_aio(void *field, const char *value, struct reel_error *err)
{
	return set_count(field, value ?: "1", MAX_EXTRA_BLOCKS, err);
}

static bool set_file_count(void *field, const char *value, struct reel_error *err)
{
	return set_count(field, value, INT32_MAX, err);
}

static bool set_threads(void *field, const char *value, struct reel_error *err)
{
	static const char *const specs[] = {
		[DRAIN_BY_CPU] = "cpu",
		[DRAIN_BY_CORE] = "core",
		[DRAIN_BY_PACKAGE] = "package",
		[DRAIN_BY_NODE] = "numa",
	};
	struct record_io_options *io = field;

	for (io->thread_spec = DRAIN_BY_NODE; io->thread_spec != DRAIN_BY_COUNT; io->thread_spec--)
		if (strcmp(value && *value ? value : "cpu", specs[io->thread_spec]) == 0)
			return true;
	return set_count(&io->drain_threads, value, MAX_DRAIN_THREADS, err) ||
	       advise(err, "give a number of threads, or cpu, core, package or numa");
}

static bool require_nonzero(uint64_t amount, const char *text, struct reel_error *err)
{
	return amount || fail(err, REEL_INVALID, "'%s' must be greater than zero", text);
}

static bool set_nonzero_size(void *field, const char *value, struct reel_error *err)
{
	return parse_size(value, field, err) && require_nonzero(*(uint64_t *)field, value, err);
}

static bool set_nonzero_duration(void *field, const char *value, struct reel_error *err)
{
	return parse_duration(value, field, err) && require_nonzero(*(uint64_t *)field, value, err);
}

/* As in perf, 1m is a minute and 1M a mebibyte. */
static bool add_switch_rule(struct rotation_options *rotation, const char *rule,
			    struct reel_error *err)
{
	if (strcmp(rule, "signal") == 0)
		return rotation->on_request = true;
	if (parse_duration(rule, &rotation->ns, err))
		return require_nonzero(rotation->ns, rule, err);
	if (*rule && !isdigit((uint8_t)rule[strlen(rule) - 1]) &&
	    parse_size(rule, &rotation->bytes, err))
		return require_nonzero(rotation->bytes, rule, err);
	fail(err, REEL_INVALID, "'%s' is not 'signal', a size or a time", rule);
	return advise(err, "sizes end in B, K, M or G, and times in s, m, h or d: signal,100M,1h");
}

static bool set_switch_output(void *field, const char *value, struct reel_error *err)
{
	SCOPED_FREE char *copy = strdup(value ?: "signal");

	for (char *rest = copy; rest;)
		if (!add_switch_rule(field, strsep(&rest, ","), err))
			return false;
	return copy || fail_no_memory(err);
}

static bool set_keep_last(void *field, const char *value, struct reel_error *err)
{
	struct rotation_options *rotation = field;
	SCOPED_FREE char *copy = strdup(value);
	char *size = copy;

	if (!copy)
		return fail_no_memory(err);
	return set_nonzero_duration(&rotation->keep_ns, strsep(&size, ","), err) &&
	       (!size || set_nonzero_size(&rotation->keep_bytes, size, err));
}

static bool add_label(void *field, const char *value, struct reel_error *err)
{
	struct record_flags *flags = field;
	char *rest = arena_strdup(&flags->strings, value), *key = strsep(&rest, "=");

	if (!key)
		return fail_no_memory(err);
	if (!rest)
		return fail(err, REEL_INVALID, "'%s' is not KEY=VALUE", value);
	if (*key && (label_is_built_in(key) || is_column_name(key))) {
		fail(err, REEL_INVALID, "'%s' is one of perfreel's own keys, or short for one",
		     key);
		return advise(err, "choose another, such as my_%s", key);
	}
	return user_labels_add(&flags->options.labels, (struct user_label){ key, rest }, err);
}

#define AT(member) offsetof(struct record_flags, member)
#define TARGET(member) AT(options.target.member)
#define SAMPLING(member) AT(options.sampling.member)
#define IO(member) AT(options.io.member)
#define ROTATION(member) AT(options.rotation.member)

const struct flag record_target_flags[] = {
	{ 'p', "pid", "PIDS", add_int_list, TARGET(pids), "record these running processes" },
	{ 't', "tid", "TIDS", add_int_list, TARGET(tids), "record these running threads" },
	{ 'u', "uid", "USER", set_text, TARGET(user), "record this user's processes" },
	{ 'a', "all-cpus", NULL, set_true, TARGET(all_cpus), "record system-wide, on all CPUs" },
	{ 'C', "cpu", "CPUS", add_int_list, TARGET(cpus), "record these CPUs, such as 0-3,8" },
	{ 'G', "cgroup", "NAMES", set_text, TARGET(cgroups),
	  "record a cgroup: one name for all events, or one for each" },
	{ 'i', "no-inherit", NULL, set_true, AT(no_inherit),
	  "do not record new threads and child processes" },
	{ 0, "inherit", NULL, set_true, AT(inherit),
	  "record new threads and child processes, even with -t" },
	{ 0, "per-thread", NULL, set_true, TARGET(per_thread),
	  "use a ring buffer for each thread, not each CPU; new threads are not recorded" },
	{ 0 },
};

const struct flag record_sampling_flags[] = {
	{ 'e', "event", "EVENTS", add_events, AT(options),
	  "what to sample; see 'perfreel list' (default: cycles, or else cpu-clock)" },
	{ 0, "filter", "FILTER", add_filter, AT(options.events),
	  "a kernel filter for the tracepoints of the last -e" },
	{ 'F', "freq", "HZ", set_frequency, SAMPLING(frequency),
	  "samples per second, or 'max' (default: 4000)" },
	{ 'c', "count", "N", set_positive, SAMPLING(period), "take a sample every N events" },
	{ 'g', NULL, NULL, enable_call_graph, SAMPLING(call_graph),
	  "record stacks, by frame pointer" },
	{ 0, "call-graph", "MODE", set_call_graph, SAMPLING(call_graph),
	  "record stacks by fp[,DEPTH], dwarf[,BYTES] (copy the stack, unwind later), live[,BYTES] "
	  "(unwind the copy now, and store only the callers) or lbr; no makes --off-cpu do "
	  "without" },
	{ 0, "all-cgroups", NULL, set_true, SAMPLING(cgroups),
	  "record each sample's cgroup, and so its container, pod and unit" },
	{ 0, "no-interpreters", NULL, set_true, SAMPLING(no_interpreters),
	  "do not add Python frames to live stacks, and load no BPF program" },
	{ 0, "no-bpf-event", NULL, set_true, SAMPLING(no_bpf_events),
	  "do not record BPF program loads" },
	{ 'm', "mmap-pages", "PAGES[,PAGES]", set_ring_sizes, AT(options),
	  "size of each CPU's ring buffer, in pages or as a size such as 64M; after a comma, the "
	  "size of its AUX area" },
	{ 0 },
};

static const struct flag event_flags[] = {
	{ 0, "exclude-perf", NULL, exclude_recorder, AT(options.events),
	  "filter out tracepoint events of the recorder's main thread" },
	{ 0, "strict-freq", NULL, set_true, SAMPLING(strict_frequency),
	  "fail, rather than lower a frequency that is too high" },
	{ 0, "all-user", NULL, set_true, SAMPLING(only_user), "sample user mode only" },
	{ 0, "all-kernel", NULL, set_true, SAMPLING(only_kernel), "sample kernel mode only" },
	{ 'D', "delay", "MS", set_delay, AT(options),
	  "start after MS milliseconds; -1 waits for 'enable'; 10-20,30-40 records those spans" },
	{ 0, "off-cpu", NULL, set_true, SAMPLING(off_cpu),
	  "add the time that threads spend waiting, with its stacks, reasons and wakers" },
	{ 0, "waker-stacks", NULL, set_true, SAMPLING(waker_stacks),
	  "--off-cpu, and also the stack of the thread that ends each wait" },
	{ 0, "cmdlines", NULL, set_true, SAMPLING(cmdlines),
	  "record each process's arguments, which may hold secrets" },
	{ 0, "switch-events", NULL, set_true, SAMPLING(switch_events), "record context switches" },
	{ 0, "namespaces", NULL, set_true, SAMPLING(namespaces), "record tasks' namespaces" },
	{ 's', "stat", NULL, set_true, SAMPLING(per_thread_counts),
	  "record each new thread's event counts when it exits, for 'perf report -T'" },
	{ 0, "data-mmap", NULL, choose_yes, SAMPLING(data_maps),
	  "record non-executable mappings too (the default with -d and --call-graph dwarf)" },
	{ 0, "no-data-mmap", NULL, choose_no, SAMPLING(data_maps),
	  "record only executable mappings" },
	{ 0 },
};

static const struct flag sample_flags[] = {
	{ 0, "jit", NULL, set_true, AT(options.publishes_jit_code),
	  "set the command's environment so that Node, Java, Python 3.12+ and .NET publish their "
	  "code; -v shows how" },
	{ 0, "kernel-callchains", NULL, set_true, SAMPLING(only_kernel_callchains),
	  "record only the kernel part of stacks" },
	{ 0, "user-callchains", NULL, set_true, SAMPLING(only_user_callchains),
	  "record only the user part of stacks" },
	{ 'b', "branch-any", NULL, set_branch_filter, SAMPLING(branch_type),
	  "record the last branches taken" },
	{ 'j', "branch-filter", "KINDS", set_branch_filter, SAMPLING(branch_type),
	  "record these kinds of branch, such as any_call,u" },
	{ 'd', "data", NULL, set_true, AT(address), "record data addresses" },
	{ 'T', "timestamp", NULL, set_true, AT(time), "record timestamps (the default)" },
	{ 'P', "period", NULL, set_true, AT(period), "record each sample's period" },
	{ 'R', "raw-samples", NULL, set_true, AT(raw), "record raw event data" },
	{ 'W', "weight", NULL, set_true, AT(weight), "record weights, such as load latency" },
	{ 0, "sample-cpu", NULL, set_true, AT(cpu), "record the CPU" },
	{ 0, "sample-identifier", NULL, set_true, AT(identifier), "record the event's id" },
	{ 0, "transaction", NULL, set_true, AT(transaction), "record transaction flags" },
	{ 0, "phys-data", NULL, set_true, AT(physical_address), "record physical addresses" },
	{ 0, "data-page-size", NULL, set_true, AT(data_page_size), "record the data's page size" },
	{ 0, "code-page-size", NULL, set_true, AT(code_page_size), "record the code's page size" },
	{ 0, "user-regs", "[NAMES]", set_user_registers, SAMPLING(user_registers),
	  "record these user-mode registers (default: the general-purpose ones); ? lists them" },
	{ 'I', "intr-regs", "[NAMES]", set_interrupt_registers, SAMPLING(interrupt_registers),
	  "record these registers as they were at the sample, in either mode; ? lists them" },
	{ 'k', "clockid", "CLOCK", set_clock, AT(options.sampling),
	  "take timestamps from this clock, such as monotonic" },
	{ 0 },
};

static const struct flag output_flags[] = {
	{ 'o', "output", "FILE", set_output, AT(options.output),
	  "where to write; - is stdout (default: perf.data, or stdout if that is a pipe)" },
	{ 0, "label", "KEY=VALUE", add_label, 0,
	  "label every sample, for --where and --sort; may be repeated" },
	{ 'z', "compression-level", "[N]", set_level, IO(level),
	  "compress with zstd, at level 1 (the default) to 22" },
	{ 0, "mmap-flush", "SIZE", set_size, IO(flush_bytes),
	  "minimum amount to read from a ring buffer; all data is still written within a second" },
	{ 0, "aio", "[N]", set_aio, IO(extra_blocks),
	  "let N more blocks of 2 MiB queue for a slow disk (default: 1)" },
	{ 0, "threads", "[SPEC]", set_threads, AT(options.io),
	  "drain with N threads, or one for each cpu (the default), core, package or numa node" },
	{ 'r', "realtime", "PRIORITY", set_priority, IO(realtime_priority),
	  "run the recorder, but not the command, at this SCHED_FIFO priority" },
	{ 'B', "no-buildid", NULL, set_true, SAMPLING(no_build_ids), "record no build-ids" },
	{ 'N', "no-buildid-cache", NULL, set_true, AT(options.no_store),
	  "keep no copies of the binaries; see 'perfreel cache'" },
	{ 0, "buildid-all", NULL, accept_always, 0, "list every mapped binary (always on)" },
	{ 0, "buildid-mmap", NULL, accept_always, 0, "put build-ids in MMAP2 records (always on)" },
	{ 0, "timestamp-boundary", NULL, accept_always, 0,
	  "record the first and last sample times (always on)" },
	{ 'q', "quiet", NULL, set_true, AT(is_quiet), "print only errors and lost events" },
	{ 'v', "verbose", NULL, count_up, AT(verbosity),
	  "print the events and ring buffers that are opened" },
	{ 0, "dry-run", NULL, set_true, AT(is_dry_run), "check the flags, and exit" },
	{ 0 },
};

static const struct flag always_on_flags[] = {
	{ 0, "switch-output", "[WHEN]", set_switch_output, AT(options.rotation),
	  "start a new file on 'signal' (SIGUSR2, the default), at a size or after a time; or "
	  "several, as in signal,100M,1h" },
	{ 0, "switch-output-event", "EVENTS", add_switch_events, AT(options),
	  "start a new file, or dump, when this event fires" },
	{ 'S', "snapshot", "[OPTS]", set_snapshots, AT(options.aux),
	  "save the AUX trace only on SIGUSR2: [e][SIZE], where e adds a snapshot at exit" },
	{ 0, "max-size", "SIZE", set_size, AT(options.max_size),
	  "stop recording once the output has this size" },
	{ 0, "switch-max-files", "N", set_file_count, ROTATION(max_files),
	  "keep only the newest N files" },
	{ 0, "switch-max-size", "SIZE", set_nonzero_size, ROTATION(max_bytes),
	  "keep the files' total size under this" },
	{ 0, "switch-resume", NULL, set_true, ROTATION(resumes),
	  "also count and prune the files of earlier runs, and seal what a crash left" },
	{ 0, "timestamp-filename", NULL, set_true, ROTATION(timestamp_name),
	  "add a timestamp to the finished file's name" },
	{ 0, "on-switch", "COMMAND", set_text, ROTATION(hook),
	  "run this in the shell for each finished file, whose path is $1" },
	{ 0, "on-switch-timeout", "TIME", set_nonzero_duration, ROTATION(hook_timeout_ns),
	  "kill an --on-switch command after this long (default: 10m, and 10s once recording "
	  "ends)" },
	{ 0, "keep-last", "TIME[,SIZE]", set_keep_last, AT(options.rotation),
	  "keep the last TIME in memory, compressed and under SIZE (default: 256M); write it on "
	  "SIGUSR2 and at exit" },
	{ 0, "overwrite", NULL, set_true, SAMPLING(overwrite),
	  "use overwrite ring buffers, which are read only at a switch and at exit" },
	{ 0, "tail-synthesize", NULL, accept_always, 0,
	  "synthesize threads and maps for --overwrite files (always on)" },
	{ 0, "control", "CHANNEL", set_text, AT(options.control),
	  "take commands from fifo:CTL[,ACK] or fd:CTL[,ACK]" },
	{ 0 },
};

const struct flag_group record_flag_groups[] = {
	{ "Target", record_target_flags },
	{ "Events", record_sampling_flags },
	{ NULL, event_flags },
	{ "Samples", sample_flags },
	{ "Output", output_flags },
	{ "Always on", always_on_flags },
	{ 0 },
};

struct record_flags record_flags_default(void)
{
	return (struct record_flags){ .time = true, .options.sources.sysfs = getenv("SYSFS_PATH") };
}

void record_flags_apply(struct record_flags *flags)
{
	struct sampling_options *sampling = &flags->options.sampling;
	const struct {
		bool is_asked;
		uint64_t fields;
	} choices[] = {
		{ flags->address, PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC },
		{ flags->period, PERF_SAMPLE_PERIOD },
		{ flags->raw, PERF_SAMPLE_RAW | PERF_SAMPLE_CPU },
		{ flags->cpu, PERF_SAMPLE_CPU },
		{ flags->identifier, PERF_SAMPLE_IDENTIFIER },
		{ flags->weight, PERF_SAMPLE_WEIGHT },
		{ flags->transaction, PERF_SAMPLE_TRANSACTION },
		{ flags->physical_address, PERF_SAMPLE_PHYS_ADDR },
		{ flags->data_page_size, PERF_SAMPLE_DATA_PAGE_SIZE },
		{ flags->code_page_size, PERF_SAMPLE_CODE_PAGE_SIZE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(choices); i++)
		sampling->fields |= choices[i].is_asked ? choices[i].fields : 0;
	sampling->omits_time = !flags->time;
	sampling->inherit = flags->no_inherit ? CHOICE_NO
			    : flags->inherit  ? CHOICE_YES
					      : CHOICE_UNSET;
}

void record_flags_free(struct record_flags *flags)
{
	struct record_options *options = &flags->options;

	event_specs_free(&options->events);
	event_specs_free(&options->switch_events);
	array_free(&options->target.pids);
	array_free(&options->target.tids);
	array_free(&options->target.cpus);
	array_free(&options->toggles);
	arena_free(&flags->strings);
}
