#include "events/open.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

#include "events/syscall.h"

enum { MAX_PRECISE_IP = 3 };

static bool is_permission_error(int errnum)
{
	return errnum == EACCES || errnum == EPERM;
}

static bool is_unsupported_error(int errnum)
{
	return errnum == ENOENT || errnum == ENODEV || errnum == ENXIO || errnum == EOPNOTSUPP;
}

static bool is_cycles(const struct perf_event_attr *attr)
{
	/* On a hybrid CPU, the upper 32 bits of config are the PMU's type. */
	return attr->type == PERF_TYPE_HARDWARE &&
	       (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES;
}

static void rename_event(struct event_plan *plan, struct planned_event *event, const char *name,
			 const char *modifier)
{
	bool has_modifiers = ends_with(name, "/") ||
			     (strchr(name, ':') && event->attr.type != PERF_TYPE_TRACEPOINT &&
			      event->attr.type != PERF_TYPE_BREAKPOINT);
	char text[256];

	snprintf(text, sizeof text, "%s%s%s", name, *modifier && !has_modifiers ? ":" : "",
		 modifier);
	event->spec.name = arena_strdup(&plan->names, text) ?: name;
}

static bool fall_back_to_user_mode(struct event_plan *plan, struct planned_event *event)
{
	struct perf_event_attr *attr = &event->attr;

	if (event->spec.privilege_given || attr->exclude_kernel || may_sample_kernel())
		return false;
	attr->exclude_kernel = attr->exclude_hv = true;
	attr->exclude_callchain_kernel = !!(attr->sample_type & PERF_SAMPLE_CALLCHAIN);
	rename_event(plan, event, event->spec.name, "u");
	return true;
}

static bool fall_back_to_cpu_clock(struct event_plan *plan, struct planned_event *event,
				   const struct notices *notices)
{
	struct perf_event_attr *attr = &event->attr;

	if (!is_cycles(attr) || attr->branch_sample_type)
		return false;
	notify(notices, event->is_default ? NOTICE_DETAIL : NOTICE_WARNING,
	       "this machine cannot sample %s; using cpu-clock", event->spec.name);
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_CPU_CLOCK;
	attr->precise_ip = event->spec.precise_max = false;
	attr->exclude_guest &= event->spec.guest_host_given;
	rename_event(plan, event, "cpu-clock",
		     attr->exclude_kernel ? "u"
		     : attr->exclude_user ? "k"
					  : "");
	return true;
}

/* An older kernel reports only EINVAL, so drop one optional feature at a time, newest first. */
static bool drop_optional_feature(struct event_plan *plan, struct planned_event *event)
{
	struct perf_event_attr *attr = &event->attr;

	if (attr->inherit && attr->sample_type & PERF_SAMPLE_READ) {
		array_for (member, &plan->events)
			member->attr.inherit &= member->spec.leader != event->spec.leader;
	} else if (attr->read_format & PERF_FORMAT_LOST) {
		attr->read_format &= ~PERF_FORMAT_LOST;
	} else if (attr->build_id) {
		attr->build_id = false;
	} else if (attr->ksymbol) {
		attr->ksymbol = attr->bpf_event = false;
	} else {
		return false;
	}
	return true;
}

static bool leave_weak_group(struct event_plan *plan, size_t index)
{
	struct planned_event *event = &plan->events.items[index];
	const struct planned_event *leader = &plan->events.items[event->spec.leader];

	if (event == leader || !event->spec.weak_group)
		return false;
	event->attr.disabled = true;
	event->attr.enable_on_exec = leader->attr.enable_on_exec;
	event->spec.leader = index;
	return true;
}

/* Some PMUs cannot count in a guest, and require exclude_guest. */
static bool exclude_guests(struct planned_event *event)
{
	if (event->attr.exclude_guest || event->spec.guest_host_given)
		return false;
	event->attr.exclude_guest = true;
	return true;
}

/* Changes the attr to work around `errnum`. Returns false when there is no fallback left. */
static bool apply_fallback(struct event_plan *plan, size_t index, int errnum,
			   const struct notices *notices)
{
	struct planned_event *event = &plan->events.items[index];

	if (is_permission_error(errnum))
		return fall_back_to_user_mode(plan, event);
	if (errnum == EINVAL)
		return leave_weak_group(plan, index) || drop_optional_feature(plan, event);
	return (errnum == EOPNOTSUPP && exclude_guests(event)) ||
	       (is_unsupported_error(errnum) && fall_back_to_cpu_clock(plan, event, notices));
}

static int open_as_planned(const struct planned_event *event, bool is_leader,
			   struct event_location where)
{
	bool in_cgroup = event->cgroup_fd >= 0;

	return perf_event_open(&event->attr, in_cgroup ? event->cgroup_fd : where.tid, where.cpu,
			       is_leader ? -1 : where.leader_fd,
			       in_cgroup ? PERF_FLAG_PID_CGROUP : 0);
}

/* Every precise_ip level is retried after each fallback, so an unrelated error costs no
 * precision. */
static int open_precise_max(struct planned_event *event, bool is_leader,
			    struct event_location where)
{
	for (event->attr.precise_ip = MAX_PRECISE_IP;; event->attr.precise_ip--) {
		int fd = open_as_planned(event, is_leader, where);

		if (fd >= 0 || !event->attr.precise_ip ||
		    (errno != EINVAL && !is_unsupported_error(errno)))
			return fd;
	}
}

bool open_event(struct event_plan *plan, size_t index, struct event_location where,
		const struct notices *notices, int *fd, struct reel_error *err)
{
	struct planned_event *event = &plan->events.items[index];

	for (;;) {
		bool is_leader = event->spec.leader == index; /* it may have just left its group */
		bool probes_precision = event->spec.precise_max && !event->was_opened;

		*fd = probes_precision ? open_precise_max(event, is_leader, where)
				       : open_as_planned(event, is_leader, where);
		int errnum = errno;

		event->was_opened |= *fd >= 0;
		if (*fd >= 0 || errnum == ESRCH)
			return true;
		if (event->was_opened || !apply_fallback(plan, index, errnum, notices)) {
			errno = errnum;
			return fail_open(err, event, where.tid);
		}
	}
}

static bool advise_on_privilege(struct reel_error *err, const struct planned_event *event,
				int32_t tid)
{
	const struct perf_event_attr *attr = &event->attr;
	int64_t level = perf_sysctl("paranoid", 2);
	int needed = tid < 0 ? 0 : attr->exclude_kernel ? 2 : 1;

	if (attr->namespaces)
		return advise(err, "--namespaces needs root or CAP_PERFMON");
	if (attr->sample_type & PERF_SAMPLE_PHYS_ADDR)
		needed = MIN(needed, 1);
	if (level > needed && geteuid() != 0)
		return advise(
			err,
			"%s needs root, CAP_PERFMON, or 'sysctl kernel.perf_event_paranoid=%d' "
			"(it is %" PRId64 ")",
			(const char *[]){ "recording whole CPUs", "recording kernel mode",
					  "recording" }[needed],
			needed, level);
	if (err->errnum == EACCES && tid > 0 && geteuid() != 0)
		return advise(err,
			      "thread %d may be another user's: record as that user, or as root",
			      tid);
	if (attr->type == PERF_TYPE_TRACEPOINT && geteuid() != 0)
		return advise(err, "this tracepoint needs root, CAP_PERFMON, or "
				   "'sysctl kernel.perf_event_paranoid=-1'");
	if (attr->type == PERF_TYPE_TRACEPOINT && may_sample_kernel())
		return advise(err,
			      "the kernel does not let this tracepoint be sampled; leave it out");
	return advise(err,
		      "a container's seccomp filter or a security module forbids it: give the "
		      "container CAP_PERFMON; kernel.perf_event_paranoid is %" PRId64,
		      level);
}

static bool advise_on_support(struct reel_error *err, const struct perf_event_attr *attr)
{
	if (attr->branch_sample_type)
		return advise(err,
			      "branch stacks (-b, -j, --call-graph lbr) need a hardware event on a "
			      "CPU that records branches; for stacks, use --call-graph fp or live");
	if (attr->precise_ip)
		return advise(err,
			      "the event may not be this precise: try fewer p modifiers, or P");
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
		return advise_on_support(err, &event->attr);
	}
}
