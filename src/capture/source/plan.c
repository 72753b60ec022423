#include "capture/source/plan.h"

#include <inttypes.h>
#include <time.h>

#include "capture/auxtrace/settings.h"
#include "capture/source/offcpu_plan.h"
#include "capture/source/stack_size.h"
#include "events/aux_pmu.h"
#include "events/kernel_features.h"
#include "events/privilege.h"
#include "events/syscall.h"

enum { DEFAULT_FREQUENCY = 4000 };

/* Every register that unwinding can use, in perf's numbering. */
#if defined(__x86_64__)
#define UNWIND_REGS_MASK UINT64_C(0xff0fff)
#define LINK_REGISTER 0
#define VG_REGISTER 0
#elif defined(__aarch64__)
#define UNWIND_REGS_MASK ((UINT64_C(1) << 33) - 1)
#define LINK_REGISTER (UINT64_C(1) << 30)
#define VG_REGISTER (UINT64_C(1) << 46)
#else
#error "perfreel records on x86-64 and aarch64"
#endif

enum { WAKEUP_FRAMES = 4 };

struct record_planner {
	struct event_plan *plan;
	const struct record_options *options;
	const struct sampling_options *sampling;
	const struct event_target *target;
	uint64_t frequency;
};

static bool chosen(enum choice choice, bool otherwise)
{
	return choice ? choice == CHOICE_YES : otherwise;
}

static bool limit_frequency(const struct record_planner *p, uint64_t *frequency,
			    struct reel_error *err)
{
	uint64_t highest = perf_sysctl("max_sample_rate", INT64_MAX);

	if (*frequency <= highest)
		return true;
	if (*frequency != FREQUENCY_MAX && p->sampling->strict_frequency) {
		fail(err, REEL_INVALID,
		     "%" PRIu64 " Hz is above the kernel's limit of %" PRIu64 " Hz", *frequency,
		     highest);
		return advise(err,
			      "use -F max, or raise the sysctl kernel.perf_event_max_sample_rate");
	}
	if (*frequency != FREQUENCY_MAX)
		notify(&p->options->notices, NOTICE_WARNING,
		       "lowering the frequency from %" PRIu64 " to %" PRIu64
		       " Hz, the limit that the sysctl kernel.perf_event_max_sample_rate sets",
		       *frequency, highest);
	*frequency = highest;
	return true;
}

/* The event's own term takes precedence, then the flag, then the default for the event's type. */
static bool set_rate(const struct record_planner *p, struct perf_event_attr *attr,
		     struct reel_error *err)
{
	bool counts_each = attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT;
	uint64_t rate = attr->sample_period;

	if (rate && attr->freq && !limit_frequency(p, &rate, err))
		return false;
	if (!rate) {
		attr->freq = p->sampling->frequency || !(p->sampling->period || counts_each);
		rate = attr->freq ? p->frequency : p->sampling->period ?: 1;
	}
	attr->sample_period = rate;
	if (attr->freq)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	return true;
}

/* Unwinding a frame that holds SVE vectors needs VG, their length. From Linux 6.1 the CPU's own PMU
 * samples it; any other event that asks for it is refused. Returns its bit, or 0. */
static uint64_t vg_register_of(const struct perf_event_attr *event)
{
	struct perf_event_attr attr = dummy_attr();

	attr.type = event->type;
	attr.config = event->config;
	attr.sample_type = PERF_SAMPLE_REGS_USER;
	attr.sample_regs_user = VG_REGISTER;
	SCOPED_CLOSE int fd = VG_REGISTER != 0 ? perf_event_open(&attr, 0, -1, -1, 0) : -1;
	return fd >= 0 ? attr.sample_regs_user : 0;
}

static void set_call_graph(const struct record_planner *p, struct planned_event *event)
{
	struct call_graph own = event->spec.call_graph, all = p->sampling->call_graph;
	enum call_graph_mode mode = own.mode ?: all.mode;
	struct perf_event_attr *attr = &event->attr;

	/* Off-CPU time is of little use without stacks, and a software event has no LBR. */
	if (event->offcpu_role && mode != CALL_GRAPH_DWARF && mode != CALL_GRAPH_LIVE)
		mode = CALL_GRAPH_FP;
	if (mode <= CALL_GRAPH_NONE)
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack = attr->sample_max_stack ?: own.max_depth ?: all.max_depth;
	attr->exclude_callchain_user = p->sampling->only_kernel_callchains;
	attr->exclude_callchain_kernel = p->sampling->only_user_callchains || attr->exclude_kernel;
	if (mode == CALL_GRAPH_LBR) {
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
					   PERF_SAMPLE_BRANCH_NO_FLAGS |
					   PERF_SAMPLE_BRANCH_NO_CYCLES;
	} else if (mode != CALL_GRAPH_FP && !attr->exclude_callchain_user) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = UNWIND_REGS_MASK | vg_register_of(attr);
		attr->sample_stack_user = own.stack_size ?: all.stack_size ?: DEFAULT_STACK_SIZE;
		attr->exclude_callchain_user = true;
		event->unwinds_live = mode == CALL_GRAPH_LIVE;
		event->fits_stack_to_ring =
			event->unwinds_live && !own.stack_size && !all.stack_size;
	} else if (LINK_REGISTER != 0 && !attr->exclude_callchain_user) {
		/* The link register holds a leaf function's caller, which the frame pointer chain
		 * skips. */
		attr->sample_type |= PERF_SAMPLE_REGS_USER;
		attr->sample_regs_user |= LINK_REGISTER;
	}
}

/* AMD's IBS and Intel's PEBS report an earlier instruction, but the stack is copied in the later
 * interrupt, and before Ice Lake so is the stack pointer. The CFI of that instruction does not
 * describe that stack. */
static void limit_precision(const struct record_planner *p, struct planned_event *event)
{
	struct event_spec *spec = &event->spec;
	bool has_skid = event->attr.type != PERF_TYPE_SOFTWARE;

	if (!event->attr.sample_stack_user || !has_skid)
		return;
	if (event->attr.precise_ip || (spec->pmu && starts_with(spec->pmu, "ibs_")))
		notify(&p->options->notices, NOTICE_WARNING,
		       "%s may get wrong callers, because a precise event's stack is copied after "
		       "its instruction has run; use an imprecise event, or --call-graph fp or lbr",
		       spec->name);
	else if (spec->precise_max)
		notify(&p->options->notices, NOTICE_INFO,
		       "%s is sampled with skid, so that its stacks can be unwound", spec->name);
	spec->precise_max &= event->attr.precise_ip != 0;
}

static void set_fields(const struct record_planner *p, struct planned_event *event)
{
	struct perf_event_attr *attr = &event->attr;

	attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID | p->sampling->fields;
	if (attr->type == PERF_TYPE_TRACEPOINT)
		attr->sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
	if (event->is_cpu_wide || p->target->options->cpus.count)
		attr->sample_type |= PERF_SAMPLE_CPU;
	if (p->sampling->cgroups && event->ring != RING_AUX)
		attr->sample_type |= PERF_SAMPLE_CGROUP;
	if (p->plan->listed > 1)
		attr->sample_type |= PERF_SAMPLE_IDENTIFIER;
	if (chosen(event->spec.time, !p->sampling->omits_time))
		attr->sample_type |= PERF_SAMPLE_TIME;
	if (!attr->branch_sample_type && !event->spec.branches && !event->offcpu_role)
		attr->branch_sample_type = p->sampling->branch_type;
	if (attr->branch_sample_type)
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
}

static void set_registers(const struct record_planner *p, struct planned_event *event)
{
	struct perf_event_attr *attr = &event->attr;

	if (event->offcpu_role)
		return;
	event->kept_registers = p->sampling->user_registers;
	attr->sample_regs_user |= p->sampling->user_registers;
	attr->sample_regs_intr = p->sampling->interrupt_registers;
	attr->sample_type |= (attr->sample_regs_user ? PERF_SAMPLE_REGS_USER : 0) |
			     (attr->sample_regs_intr ? PERF_SAMPLE_REGS_INTR : 0);
}

static void set_per_thread_counts(const struct record_planner *p, struct planned_event *event)
{
	if (!p->sampling->per_thread_counts)
		return;
	event->counts_threads = true;
	event->attr.read_format |= PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
}

static void set_privilege_levels(const struct record_planner *p, struct planned_event *event)
{
	if (event->offcpu_role || !(p->sampling->only_user || p->sampling->only_kernel))
		return;
	event->attr.exclude_kernel = p->sampling->only_user;
	event->attr.exclude_user = p->sampling->only_kernel;
	event->spec.privilege_given = true;
}

/* With :S the leader alone samples, and each of its samples reads the whole group. */
static void set_sample_read(struct event_plan *plan, size_t index)
{
	struct planned_event *event = &plan->events.items[index];
	struct planned_event *leader = &plan->events.items[event->spec.leader];

	if (!event->spec.sample_read)
		return;
	event->attr.sample_type |= PERF_SAMPLE_READ;
	if (event == leader)
		return;
	leader->attr.read_format |= PERF_FORMAT_GROUP;
	event->attr.read_format |= PERF_FORMAT_GROUP;
	if (leader->spec.sample_read) {
		event->attr.sample_type = leader->attr.sample_type | event->attr.sample_type;
		event->attr.sample_period = event->attr.freq = 0;
	}
}

/* Adds an event with the settings common to listed and helper events. Returns NULL if out of
 * memory. */
static struct planned_event *add_event(const struct record_planner *p,
				       const struct event_spec *spec, enum ring_kind ring)
{
	const struct target_options *requested = p->target->options;
	size_t index = p->plan->events.count;
	struct planned_event event = {
		.spec = *spec,
		.attr = spec->attr,
		.ring = ring,
		.cpus = spec->is_uncore ? &p->target->online : &p->target->cpus,
		.cgroup_fd = -1,
		.is_cpu_wide = p->target->kind == TARGET_CPUS || spec->is_uncore,
	};
	struct perf_event_attr *attr = &event.attr;

	if (index >= p->plan->listed)
		event.spec.leader = index;
	attr->size = PERF_ATTR_SIZE_VER7;
	attr->read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST;
	attr->sample_id_all = true;
	attr->use_clockid = p->sampling->has_clock;
	attr->clockid = p->sampling->clock;
	attr->write_backward = ring == RING_BACKWARD;
	attr->inherit = !event.is_cpu_wide && !p->target->is_per_thread &&
			chosen(spec->inherit, chosen(p->sampling->inherit, !requested->tids.count));
	/* Only a group's leader starts disabled; its members are scheduled with it. */
	attr->disabled = event.spec.leader == index;
	attr->enable_on_exec = attr->disabled && p->target->kind == TARGET_COMMAND &&
			       !event.is_cpu_wide && !p->options->starts_disabled;
	return array_push(&p->plan->events, event) ? &p->plan->events.items[index] : NULL;
}

/* These fire at each switch or wakeup, so they carry no more than the analysis reads. A wakeup has
 * only the kernel frames that tell a timer from another interrupt, because its task may be
 * anyone's.
 */
static void trim_offcpu_helper(const struct record_planner *p, struct planned_event *event)
{
	struct perf_event_attr *attr = &event->attr;

	attr->sample_type &= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			     PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	if (event->offcpu_role != OFFCPU_WAKEUP)
		return;
	attr->sample_type |= PERF_SAMPLE_RAW;
	if (p->sampling->call_graph.mode != CALL_GRAPH_NONE) {
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr->exclude_callchain_user = true;
		attr->sample_max_stack = WAKEUP_FRAMES;
	}
	attr->inherit = attr->enable_on_exec = false;
	event->is_cpu_wide = true;
	event->cpus = &p->target->online;
	event->cgroup_fd = -1;
}

static bool add_listed(const struct record_planner *p, const struct event_spec *spec,
		       enum offcpu_role role, struct reel_error *err)
{
	size_t index = p->plan->events.count;
	bool overwrites = chosen(spec->overwrite, p->sampling->overwrite);
	enum ring_kind ring = tracer_of(spec->pmu) ? RING_AUX
			      : overwrites	   ? RING_BACKWARD
						   : RING_FORWARD;
	struct planned_event *event = add_event(p, spec, ring);

	if (!event)
		return fail_no_memory(err);
	event->offcpu_role = role;
	event->cgroup_fd = target_cgroup(p->target, role ? 0 : index);
	set_privilege_levels(p, event);
	if (ring == RING_AUX) {
		set_fields(p, event);
		return aux_plan_event(event, p->options, err);
	}
	if (!set_rate(p, &event->attr, err))
		return false;
	event->own_rate.value = event->attr.sample_period;
	event->own_rate.is_frequency = event->attr.freq;
	if (role == OFFCPU_DISK || role == OFFCPU_WAKEUP) {
		set_fields(p, event);
		trim_offcpu_helper(p, event);
		return true;
	}
	set_call_graph(p, event);
	limit_precision(p, event);
	set_fields(p, event);
	set_registers(p, event);
	set_per_thread_counts(p, event);
	set_sample_read(p->plan, index);
	if (!(event->attr.sample_type & PERF_SAMPLE_TIME) &&
	    (event->unwinds_live || p->sampling->off_cpu)) {
		fail(err, REEL_INVALID, "%s needs the time of each sample",
		     event->unwinds_live ? "live unwinding" : "--off-cpu");
		return advise(err, "leave out --no-timestamp, and the term time=0");
	}
	if (overwrites && (event->unwinds_live || p->options->rotation.keep_ns)) {
		fail(err, REEL_INVALID, "overwrite cannot be combined with %s",
		     event->unwinds_live ? "live unwinding" : "--keep-last");
		return advise(
			err,
			"use --keep-last without --overwrite to keep only the most recent events");
	}
	return true;
}

static struct event_spec dummy_spec(const char *name)
{
	return (struct event_spec){ .name = name, .attr = dummy_attr(), .privilege_given = true };
}

static bool add_sideband(const struct record_planner *p)
{
	struct event_spec spec = dummy_spec("sideband");
	bool wants_data_maps = false;

	array_for (listed, &p->plan->events)
		/* perf's DWARF unwinders need the data mappings. */
		wants_data_maps |= listed->attr.sample_type & PERF_SAMPLE_ADDR ||
				   (listed->attr.sample_stack_user && !listed->unwinds_live);
	p->plan->sideband = p->plan->events.count;
	struct planned_event *event = add_event(p, &spec, RING_SIDEBAND);
	if (!event)
		return false;
	struct perf_event_attr *attr = &event->attr;

	/* Mappings are tracked on every CPU, and also while sampling is disabled. */
	event->cpus = &p->target->followed;
	attr->disabled = attr->enable_on_exec = p->target->kind == TARGET_COMMAND;
	attr->sample_type = SIDEBAND_FIELDS;
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = true;
	attr->mmap_data = chosen(p->sampling->data_maps, wants_data_maps);
	/* A thread's sideband ring takes its watermark from this event. */
	attr->watermark = attr->wakeup_watermark = p->target->is_per_thread;
	/* Setting build_id corrupts the MMAP2 records of an earlier perf session on the same task,
	 * which crashes perf 6.1; see mmap_has_stale_build_id_flag(). Only a command that we launch
	 * cannot have such a session. */
	attr->build_id = !p->sampling->no_build_ids && p->target->kind == TARGET_COMMAND;
	attr->namespaces = p->sampling->namespaces;
	attr->ksymbol = attr->bpf_event = !p->sampling->no_bpf_events;
	return true;
}

/* Switch records are frequent, so they use the first event's ring and are written as its
 * records. */
static bool add_context_switches(const struct record_planner *p)
{
	struct event_spec spec = dummy_spec("context switches");
	struct planned_event first = p->plan->events.items[0];
	enum ring_kind usual = p->sampling->overwrite ? RING_BACKWARD : RING_FORWARD;
	struct planned_event *event =
		add_event(p, &spec, first.ring == RING_AUX ? usual : first.ring);

	if (!event)
		return false;
	event->cgroup_fd = first.cgroup_fd;
	event->attr.context_switch = true;
	event->attr.sample_type =
		first.attr.sample_type & (SIDEBAND_FIELDS | PERF_SAMPLE_IDENTIFIER);
	return true;
}

static bool add_switch_trigger(const struct record_planner *p, const struct event_spec *spec)
{
	struct planned_event *event = add_event(p, spec, RING_SIDEBAND);

	if (!event)
		return false;
	event->attr.sample_type = SIDEBAND_FIELDS;
	event->attr.sample_period = event->attr.sample_period ?: 1;
	return true;
}

/* A new cgroup is reported only to the events that watch the task that makes it. That is seldom
 * the target, so a CPU-wide event listens, if one is allowed. */
static bool add_cgroup_reporter(const struct record_planner *p)
{
	struct planned_event *event = &p->plan->events.items[p->plan->sideband];

	if (!event->is_cpu_wide && !p->target->is_per_thread &&
	    may_monitor_cpu(p->target->online.items[0])) {
		struct event_spec spec = dummy_spec("cgroups");

		if (!(event = add_event(p, &spec, RING_SIDEBAND)))
			return false;
		event->is_cpu_wide = true;
		event->cpus = &p->target->online;
		event->attr.inherit = event->attr.disabled = event->attr.enable_on_exec = false;
		event->attr.sample_type = SIDEBAND_FIELDS;
		/* The kernel looks only at CPU-wide events that ask for some other sideband too.
		 * This flag counts as that, and alone it brings no record. */
		event->attr.comm_exec = true;
	}
	event->attr.cgroup = true;
	return true;
}

static bool add_helpers(const struct record_planner *p)
{
	if (!add_sideband(p) || (p->sampling->cgroups && !add_cgroup_reporter(p)) ||
	    ((p->sampling->switch_events || p->sampling->off_cpu) && !add_context_switches(p)))
		return false;
	array_for (spec, &p->options->switch_events.list)
		if (!add_switch_trigger(p, spec))
			return false;
	return true;
}

static const char *default_event(const struct sampling_options *sampling)
{
	enum call_graph_mode mode = sampling->call_graph.mode;
	bool copies_stack = (mode == CALL_GRAPH_DWARF || mode == CALL_GRAPH_LIVE) &&
			    !sampling->only_kernel_callchains;

	return copies_stack ? "cycles" : "cycles:P"; /* see limit_precision() */
}

/* One command line must suit a fleet of mixed kernels, so this is no failure. */
static void prepare_cgroups(struct record_options *options)
{
	if (options->sampling.cgroups && !(options->sampling.cgroups = kernel_samples_cgroups()))
		notify(&options->notices, NOTICE_WARNING,
		       "the samples will have no cgroups: --all-cgroups needs Linux 5.7, built "
		       "with "
		       "CONFIG_CGROUP_PERF; -G records one cgroup on any kernel");
}

static bool check_per_thread(const struct record_planner *p, struct reel_error *err)
{
	bool inherits = p->sampling->inherit == CHOICE_YES, names_cpus = false;

	array_for (spec, &p->options->events.list) {
		inherits |= spec->inherit == CHOICE_YES;
		names_cpus |= spec->cpus_given && !spec->is_uncore;
	}
	if (!p->target->is_per_thread || !(inherits || names_cpus))
		return true;
	fail(err, REEL_INVALID, "--per-thread cannot be combined with %s",
	     inherits ? "inherit" : "the term cpu");
	return advise(err, "the kernel allows that only for an event on each CPU");
}

bool plan_make(struct event_plan *plan, struct record_options *options,
	       const struct event_target *target, struct reel_error *err)
{
	const struct sampling_options *sampling = &options->sampling;
	struct record_planner p = {
		.plan = plan,
		.options = options,
		.sampling = sampling,
		.target = target,
		.frequency = sampling->frequency ?: DEFAULT_FREQUENCY,
	};
	bool is_default = !options->events.list.count;

	if (sampling->frequency && sampling->period)
		return fail(err, REEL_INVALID,
			    "a frequency (-F) and a period (-c) are mutually exclusive");
	if (sampling->only_user && sampling->only_kernel)
		return fail(err, REEL_INVALID,
			    "--all-user and --all-kernel are mutually exclusive");
	if ((!sampling->period && !limit_frequency(&p, &p.frequency, err)) ||
	    (is_default &&
	     !event_specs_add(&options->events, default_event(sampling), &options->sources, err)))
		return false;
	if (!check_per_thread(&p, err) || !aux_resolve_options(options, target, err))
		return false;
	size_t requested = options->events.list.count;
	prepare_cgroups(options);
	options->sampling.off_cpu |= sampling->waker_stacks;
	if (sampling->off_cpu && !offcpu_add_events(options, target, err))
		return false;

	plan->listed = options->events.list.count;
	for (size_t i = 0; i < plan->listed; i++) {
		if (!add_listed(&p, &options->events.list.items[i],
				i < requested ? OFFCPU_NONE
					      : offcpu_role_of(&options->events.list.items[i]),
				err))
			return false;
		plan->events.items[i].is_default = is_default;
	}
	return add_helpers(&p) || fail_no_memory(err);
}
