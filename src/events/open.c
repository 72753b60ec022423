#include "events/open.h"

#include <stdio.h>

#include "events/kernel_features.h"
#include "events/open_errors.h"
#include "events/privilege.h"
#include "events/syscall.h"

enum { MAX_PRECISE_IP = 3 };
enum { ARMV8_INST_RETIRED = 0x08, ARMV8_CPU_CYCLES = 0x11 };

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

static bool fall_back_to_cpu_clock(struct event_plan *plan, struct planned_event *event)
{
	struct perf_event_attr *attr = &event->attr;

	if (plan->is_counting || !is_cycles(attr) || attr->branch_sample_type)
		return false;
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

/* Before Linux 6.6, Arm's PMUs do not take a PMU type in a generic event's config. Without one, the
 * kernel chooses the PMU by the event's CPU. An event that has no CPU needs the PMU's own code. */
static bool drop_extended_type(struct planned_event *event, int cpu)
{
	struct perf_event_attr *attr = &event->attr;
	uint32_t pmu_type = attr->config >> PERF_PMU_TYPE_SHIFT, generic = attr->config;

	if ((attr->type != PERF_TYPE_HARDWARE && attr->type != PERF_TYPE_HW_CACHE) || !pmu_type ||
	    !event->spec.pmu || event->was_opened)
		return false;
	if (cpu >= 0) {
		attr->config = generic;
		return true;
	}
	if (attr->type != PERF_TYPE_HARDWARE || generic > PERF_COUNT_HW_INSTRUCTIONS ||
	    !starts_with(event->spec.pmu, "armv"))
		return false;
	attr->config = is_cycles(attr) ? ARMV8_CPU_CYCLES : ARMV8_INST_RETIRED;
	attr->type = pmu_type;
	return true;
}

/* The later members leave too, because a recording describes a group as consecutive events. */
static bool leave_weak_group(struct event_plan *plan, size_t index)
{
	struct planned_event *events = plan->events.items;
	size_t leader = events[index].spec.leader;

	if (index == leader || !events[index].spec.weak_group)
		return false;
	for (; index < plan->listed && events[index].spec.leader == leader; index++) {
		struct planned_event *member = &events[index];

		member->attr.disabled = true;
		member->attr.enable_on_exec = events[leader].attr.enable_on_exec;
		member->attr.freq = member->own_rate.is_frequency;
		member->attr.sample_period = member->own_rate.value;
		member->spec.leader = index;
		member->has_left_group = true;
	}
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
static bool apply_fallback(struct event_plan *plan, size_t index, int cpu, int errnum)
{
	struct planned_event *event = &plan->events.items[index];

	if (is_permission_error(errnum))
		return fall_back_to_user_mode(plan, event);
	if ((errnum == EINVAL || errnum == ENOENT) && drop_extended_type(event, cpu)) {
		/* The others may be opened only when their CPUs come online. */
		array_for (other, &plan->events)
			drop_extended_type(other, cpu);
		return true;
	}
	if (errnum == EINVAL)
		return leave_weak_group(plan, index);
	return (errnum == EOPNOTSUPP && exclude_guests(event)) ||
	       (is_unsupported_error(errnum) && fall_back_to_cpu_clock(plan, event));
}

static bool fires_in_kernel_mode(const struct planned_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (attr->type == PERF_TYPE_TRACEPOINT)
		return event->spec.tracepoint && !starts_with(event->spec.tracepoint, "syscalls:");
	return attr->type == PERF_TYPE_SOFTWARE &&
	       (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		attr->config == PERF_COUNT_SW_CPU_MIGRATIONS);
}

static void report_user_mode(struct event_plan *plan, const struct planned_event *requested,
			     const struct notices *notices)
{
	struct privilege_text needed = describe_privilege(PARANOID_KERNEL_MODE);

	/* Context switches are among the default counts, and one line about them is enough. */
	if (fires_in_kernel_mode(requested) && (!plan->is_counting || requested->spec.tracepoint))
		notify(notices, NOTICE_WARNING,
		       "%s will have no %s if it fires in kernel mode, which needs %s",
		       requested->spec.name, plan->is_counting ? "count" : "samples", needed.text);
	else if (!plan->has_reported_user_mode)
		notify(notices, NOTICE_INFO, "%s user mode only; kernel mode needs %s",
		       plan->is_counting ? "counting" : "recording", needed.text);
	plan->has_reported_user_mode = true;
}

/* Says how the event that opened differs from the one that was requested. */
static void report_fallbacks(struct event_plan *plan, const struct planned_event *event,
			     const struct planned_event *requested, const struct notices *notices)
{
	const char *name = requested->spec.name;
	/* The clock is the documented default of a machine that has no counters. */
	bool is_expected = event->is_default && !event->spec.pmu;

	if (event->attr.type == PERF_TYPE_SOFTWARE && is_cycles(&requested->attr))
		notify(notices, is_expected ? NOTICE_DETAIL : NOTICE_WARNING,
		       "this machine cannot sample %s; using cpu-clock", name);
	if (event->attr.exclude_kernel && !requested->attr.exclude_kernel)
		report_user_mode(plan, requested, notices);
	if (event->attr.exclude_guest && !requested->attr.exclude_guest)
		notify(notices, NOTICE_INFO,
		       "%s leaves out virtual machines, in which its PMU cannot count", name);
	if (event->has_left_group)
		notify(notices, NOTICE_WARNING,
		       "%s is %s by itself, because its weak group does not fit the PMU", name,
		       plan->is_counting ? "counted" : "sampled");
}

int open_as_planned(const struct planned_event *event, struct event_location where)
{
	bool in_cgroup = event->cgroup_fd >= 0;

	return perf_event_open(&event->attr, in_cgroup ? event->cgroup_fd : where.tid, where.cpu,
			       where.leader_fd, in_cgroup ? PERF_FLAG_PID_CGROUP : 0);
}

/* Every precise_ip level is retried after each fallback, so an unrelated error costs no
 * precision. */
static int open_precise_max(struct planned_event *event, struct event_location where)
{
	for (event->attr.precise_ip = MAX_PRECISE_IP;; event->attr.precise_ip--) {
		int fd = open_as_planned(event, where);

		if (fd >= 0 || !event->attr.precise_ip ||
		    (errno != EINVAL && !is_unsupported_error(errno)))
			return fd;
	}
}

static int open_with_fallbacks(struct event_plan *plan, size_t index, struct event_location where,
			       const struct notices *notices)
{
	struct planned_event *event = &plan->events.items[index];
	const struct planned_event requested = *event;
	int fd, errnum;

	do {
		if (event->spec.leader == index) /* it may have just left its group */
			where.leader_fd = -1;
		fd = event->spec.precise_max ? open_precise_max(event, where)
					     : open_as_planned(event, where);
		errnum = errno;
	} while (fd < 0 && apply_fallback(plan, index, where.cpu, errnum));

	event->was_opened = fd >= 0;
	if (fd >= 0 || errnum == ESRCH)
		report_fallbacks(plan, event, &requested, notices);
	errno = errnum;
	return fd;
}

bool open_event(struct event_plan *plan, size_t index, struct event_location where,
		const struct notices *notices, int *fd, struct reel_error *err)
{
	struct planned_event *event = &plan->events.items[index];

	if (!plan->fits_kernel && !fit_plan_to_kernel(plan, notices, err))
		return false;
	*fd = event->was_opened ? open_as_planned(event, where)
				: open_with_fallbacks(plan, index, where, notices);
	return *fd >= 0 || errno == ESRCH || fail_open(err, event, where.tid);
}
