/* A kernel answers EINVAL to anything that it does not know, and distributions backport features,
 * so neither the error nor the version says what is missing. Each feature is tried alone, on a
 * dummy event. */
#include "events/kernel_features.h"

#include "events/syscall.h"

#define PAGE_SIZE_FIELDS (PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE)

static bool is_refused(const struct perf_event_attr *probe)
{
	SCOPED_CLOSE int fd = perf_event_open(probe, 0, -1, -1, 0);

	return fd < 0 && errno == EINVAL;
}

static bool check_page_sizes(const struct event_plan *plan, struct reel_error *err)
{
	struct perf_event_attr probe = dummy_attr();

	array_for (event, &plan->events)
		probe.sample_type |= event->attr.sample_type & PAGE_SIZE_FIELDS;
	if (!probe.sample_type || !is_refused(&probe))
		return true;
	fail(err, REEL_UNSUPPORTED, "this kernel cannot sample page sizes, which need Linux 5.11");
	return advise(err, "leave out --data-page-size and --code-page-size");
}

static void fit_lost_counts(struct event_plan *plan, const struct notices *notices)
{
	struct perf_event_attr probe = dummy_attr();

	probe.read_format = PERF_FORMAT_LOST;
	if (!is_refused(&probe))
		return;
	array_for (event, &plan->events)
		event->attr.read_format &= ~PERF_FORMAT_LOST;
	notify(notices, NOTICE_DETAIL,
	       "before Linux 6.0, loss is counted only if a later record follows it");
}

static void fit_build_ids(struct perf_event_attr *sideband, const struct notices *notices)
{
	struct perf_event_attr probe = dummy_attr();

	probe.build_id = true;
	if (!sideband->build_id || !is_refused(&probe))
		return;
	sideband->build_id = false;
	notify(notices, NOTICE_DETAIL, "before Linux 5.12, build-ids are read from the files");
}

static void fit_bpf_events(struct perf_event_attr *sideband, const struct notices *notices)
{
	struct perf_event_attr probe = dummy_attr();

	probe.ksymbol = probe.bpf_event = true;
	if (!sideband->ksymbol || !is_refused(&probe))
		return;
	sideband->ksymbol = sideband->bpf_event = false;
	notify(notices, may_sample_kernel() ? NOTICE_INFO : NOTICE_DETAIL,
	       "before Linux 5.1, BPF programs that load during the recording are not symbolized");
}

static void fit_sample_read(struct event_plan *plan, const struct notices *notices)
{
	struct perf_event_attr probe = dummy_attr();

	probe.inherit = true;
	probe.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_READ;
	array_for (event, &plan->events) {
		if (!event->attr.inherit || !(event->attr.sample_type & PERF_SAMPLE_READ))
			continue;
		if (!is_refused(&probe))
			return;
		array_for (member, &plan->events)
			member->attr.inherit &= member->spec.leader != event->spec.leader;
		notify(notices, NOTICE_WARNING,
		       "%s will miss every new thread and child process, because an event with :S "
		       "cannot be inherited before Linux 6.12; leave out :S, or use -a or -G",
		       plan->events.items[event->spec.leader].spec.name);
	}
}

bool kernel_samples_cgroups(void)
{
	struct perf_event_attr probe = dummy_attr();

	probe.cgroup = true;
	probe.sample_type = PERF_SAMPLE_CGROUP;
	return !is_refused(&probe);
}

bool fit_plan_to_kernel(struct event_plan *plan, const struct notices *notices,
			struct reel_error *err)
{
	if (!check_page_sizes(plan, err))
		return false;
	fit_lost_counts(plan, notices);
	fit_build_ids(&plan->events.items[plan->sideband].attr, notices);
	fit_bpf_events(&plan->events.items[plan->sideband].attr, notices);
	fit_sample_read(plan, notices);
	return plan->fits_kernel = true;
}
