#include "events/open_errors.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <time.h>

#include "events/privilege.h"
#include "events/registers.h"
#include "events/syscall.h"

static enum paranoid_level level_needed(const struct perf_event_attr *attr, int32_t tid)
{
	if (tid < 0)
		return PARANOID_CPU_WIDE;
	return attr->exclude_kernel && !(attr->sample_type & PERF_SAMPLE_PHYS_ADDR)
		       ? PARANOID_USER_MODE
		       : PARANOID_KERNEL_MODE;
}

/* Even a dummy event on our own thread is refused. */
static bool advise_on_total_ban(struct reel_error *err, int64_t level)
{
	/* The levels above 2 are a patch of Debian's and Ubuntu's, which ignores CAP_PERFMON. */
	if (err->errnum == EACCES && level > PARANOID_USER_MODE && !has_capability(CAP_SYS_ADMIN))
		return advise(err,
			      "recording needs %sCAP_SYS_ADMIN, or 'sysctl "
			      "kernel.perf_event_paranoid=2' (it is %" PRId64 ")",
			      geteuid() ? "root, " : "", level);
	return advise(err,
		      "a container's seccomp filter or a security module forbids it: give the "
		      "container %s; kernel.perf_event_paranoid is %" PRId64,
		      level > PARANOID_USER_MODE ? "CAP_SYS_ADMIN" : perfmon_capability_name(),
		      level);
}

static bool advise_on_privilege(struct reel_error *err, const struct planned_event *event,
				int32_t tid)
{
	static const char *const activities[] = {
		[PARANOID_CPU_WIDE] = "recording whole CPUs",
		[PARANOID_KERNEL_MODE] = "recording kernel mode",
	};
	const struct perf_event_attr *attr = &event->attr;
	int64_t level = perf_sysctl("paranoid", PARANOID_USER_MODE);
	enum paranoid_level needed = level_needed(attr, tid);
	bool is_privileged = has_perfmon_capability();

	if (!may_monitor_thread(0))
		return advise_on_total_ban(err, level);
	if (tid > 0 && !may_monitor_thread(tid))
		return advise(err,
			      "thread %d may be another user's: record as that user, or with "
			      "CAP_SYS_PTRACE, which root has",
			      tid);
	if (!is_privileged && attr->namespaces)
		return advise(err, "--namespaces needs root or %s", perfmon_capability_name());
	if (!is_privileged && needed < PARANOID_USER_MODE && level > needed)
		return advise(err, "%s needs %s (it is %" PRId64 ")", activities[needed],
			      describe_privilege(needed).text, level);
	if (!is_privileged && attr->type == PERF_TYPE_TRACEPOINT)
		return advise(err, "this tracepoint needs %s",
			      describe_privilege(PARANOID_RAW_TRACEPOINTS).text);
	if (attr->type == PERF_TYPE_TRACEPOINT && may_sample_kernel())
		return advise(err,
			      "the kernel does not let this tracepoint be sampled; leave it out");
	if (!has_capability(CAP_SYS_ADMIN))
		return advise(err, "this event needs CAP_SYS_ADMIN, which root has");
	return advise(err,
		      "a security module forbids it, or our capabilities hold only in a user "
		      "namespace; kernel.perf_event_paranoid is %" PRId64,
		      level);
}

static bool advise_on_support(struct reel_error *err, const struct planned_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (attr->branch_sample_type)
		return advise(err,
			      "branch stacks (-b, -j, --call-graph lbr) need a hardware event on a "
			      "CPU that records branches; for stacks, use --call-graph fp or live");
	if (has_extended_registers(event->kept_registers | attr->sample_regs_intr))
		return advise(err,
			      "XMM registers need a precise event on Ice Lake or later, and vg "
			      "needs a CPU with SVE and Linux 6.1");
	if (attr->precise_ip)
		return advise(err,
			      "the event may not be this precise: try fewer p modifiers, or P");
	if (event->spec.pmu && starts_with(event->spec.pmu, "armv") &&
	    attr->config >> PERF_PMU_TYPE_SHIFT && planned_event_runs_on(event, -1))
		return advise(err, "before Linux 6.6, --per-thread needs the PMU's own name for "
				   "this event; 'perfreel list pmu' shows those");
	if (err->errnum != EINVAL)
		return advise(err,
			      "this machine cannot sample it, as is usual for hardware events in a "
			      "virtual machine; 'perfreel list' shows what it has");
	if (attr->use_clockid && attr->clockid != CLOCK_MONOTONIC)
		return advise(err, "the event may not support this clock: try -k monotonic");
	if (attr->type == PERF_TYPE_BREAKPOINT)
		return advise(err,
			      "a breakpoint's address must be aligned to its length, and x86 has "
			      "no read-only ones");
	return advise(err, "the kernel rejects its attr: the event may support only counting, need "
			   "-a, or not fit in its group");
}

bool fail_open(struct reel_error *err, const struct planned_event *event, int32_t tid)
{
	struct rlimit limit = { 0 };

	if (event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY)
		fail_errno(err, "cannot start recording");
	else
		fail_errno(err, "cannot open the event %s", event->spec.name);
	if (is_permission_error(err->errnum))
		return advise_on_privilege(err, event, tid);
	switch (err->errnum) {
	case EMFILE:
	case ENFILE:
		getrlimit(RLIMIT_NOFILE, &limit);
		return advise(err,
			      "each event needs one file descriptor per thread and CPU: raise "
			      "'ulimit -n' above %ju, or narrow the recording with -C or -t",
			      (uintmax_t)limit.rlim_cur);
	case ENOSYS:
		return advise(err,
			      "this kernel or sandbox has no perf events (CONFIG_PERF_EVENTS)");
	case EOVERFLOW:
		return advise(err,
			      "the depth is above the sysctl kernel.perf_event_max_stack (%" PRId64
			      ")",
			      perf_sysctl("max_stack", 127));
	case ENOSPC:
		return advise(err, "the CPU has no breakpoint register left; use fewer");
	case EBUSY:
		return advise(err,
			      "another program holds this PMU exclusively; try when it has ended");
	default:
		return advise_on_support(err, event);
	}
}
