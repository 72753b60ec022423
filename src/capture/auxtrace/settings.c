#include "capture/auxtrace/settings.h"

#include "events/aux_pmu.h"

#define DEFAULT_AREA_SIZE (4 * MIB)
#define MAX_AREA_SIZE (2048 * MIB)

static const int_list any_cpu = { (int *)(const int[]){ -1 }, 1 };

static bool is_unsupported_tracer(const char *pmu)
{
	return pmu && (strcmp(pmu, "cs_etm") == 0 || starts_with(pmu, "hisi_ptt"));
}

/* A file has only one AUXTRACE_INFO, so only one kind of tracer is allowed. Arm SPE may have
 * several PMUs, for different CPUs. */
static bool find_tracer(const struct event_specs *events, enum tracer *found,
			struct reel_error *err)
{
	const struct event_spec *last = NULL;

	*found = TRACER_NONE;
	array_for (spec, &events->list) {
		enum tracer tracer = tracer_of(spec->pmu);

		if (is_unsupported_tracer(spec->pmu))
			return fail(err, REEL_INVALID,
				    "%s is not supported: the tracers are Intel PT, Intel BTS and "
				    "Arm SPE",
				    spec->pmu);
		if (!tracer)
			continue;
		if (last && (tracer != *found || strcmp(spec->pmu, last->pmu) == 0))
			return fail(err, REEL_INVALID, "%s and %s cannot be traced together",
				    last->name, spec->name);
		*found = tracer;
		last = spec;
	}
	return true;
}

static bool check_combination(const struct record_options *options,
			      const struct event_target *target, enum tracer tracer,
			      struct reel_error *err)
{
	if (!options->aux.takes_snapshots &&
	    (options->rotation.keep_ns || options->sampling.overwrite)) {
		fail(err, REEL_INVALID, "full AUX tracing cannot be combined with %s",
		     options->rotation.keep_ns ? "--keep-last" : "--overwrite");
		return advise(err, "add -S, to take a snapshot of the trace with each SIGUSR2");
	}
	if (tracer == TRACER_INTEL_PT && options->sampling.has_clock) {
		fail(err, REEL_INVALID, "Intel PT cannot be combined with -k");
		return advise(err,
			      "its timestamps can be converted only to the default perf clock");
	}
	if (tracer == TRACER_INTEL_BTS &&
	    (target->kind == TARGET_CPUS || target->options->cpus.count)) {
		fail(err, REEL_INVALID, "Intel BTS traces threads, not CPUs");
		return advise(err, "name a command, or threads with -p or -t, without -a or -C");
	}
	return true;
}

static bool resolve_sizes(struct record_options *options, struct reel_error *err)
{
	struct aux_options *aux = &options->aux;
	uint64_t wanted = aux->area_bytes ?: aux->snapshot_bytes ?: DEFAULT_AREA_SIZE;

	aux->has_default_area = !aux->area_bytes && !aux->snapshot_bytes;
	if (wanted > MAX_AREA_SIZE)
		return fail(err, REEL_INVALID, "an AUX area can be at most %s",
			    describe_size(MAX_AREA_SIZE).text);
	for (aux->area_bytes = sysconf(_SC_PAGESIZE); aux->area_bytes < wanted;)
		aux->area_bytes *= 2;
	if (aux->snapshot_bytes > aux->area_bytes) {
		fail(err, REEL_INVALID, "a snapshot of %s is larger than the AUX area of %s",
		     describe_size(aux->snapshot_bytes).text, describe_size(aux->area_bytes).text);
		return advise(err, "raise the area with -m ,SIZE");
	}
	aux->snapshot_bytes = aux->snapshot_bytes ?: aux->area_bytes;
	return true;
}

bool aux_resolve_options(struct record_options *options, const struct event_target *target,
			 struct reel_error *err)
{
	enum tracer tracer;

	if (!find_tracer(&options->events, &tracer, err))
		return false;
	if (!tracer && (options->aux.takes_snapshots || options->aux.area_bytes)) {
		fail(err, REEL_INVALID, "%s is for AUX area tracing, but no event uses an AUX area",
		     options->aux.takes_snapshots ? "-S" : "the second size of -m");
		return advise(err, "add -e intel_pt//, intel_bts// or arm_spe//%s",
			      options->aux.takes_snapshots ? "; for samples, use --keep-last" : "");
	}
	if (!tracer)
		return true;
	/* The decoder uses context switches to tell which thread ran on a CPU, and when. */
	options->sampling.switch_events = true;
	/* The decoder synthesizes more events, so even a single event's records need an
	 * identifier. */
	options->sampling.fields |= SIDEBAND_FIELDS | PERF_SAMPLE_IDENTIFIER;
	return check_combination(options, target, tracer, err) && resolve_sizes(options, err);
}

/* No recorded sample has these fields. They tell perf what the samples that it decodes may have. */
static uint64_t arm_spe_fields(const struct pmu *pmu, const struct perf_event_attr *attr)
{
	bool has_physical = attr->config & tracer_term_mask(pmu, "pa_enable");

	return PERF_SAMPLE_DATA_SRC | (has_physical ? PERF_SAMPLE_PHYS_ADDR : 0);
}

bool aux_plan_event(struct planned_event *event, const struct record_options *options,
		    struct reel_error *err)
{
	enum tracer tracer = tracer_of(event->spec.pmu);
	struct perf_event_attr *attr = &event->attr;
	SCOPED_PMU(pmu);

	if (!pmu_open(&pmu, &options->sources, event->spec.pmu))
		return fail_errno(err, "cannot read the PMU %s", event->spec.pmu);
	if (attr->freq)
		return fail(err, REEL_INVALID, "%s takes no frequency", event->spec.name);
	attr->sample_type &= PERF_SAMPLE_IP | PERF_SAMPLE_IDENTIFIER | SIDEBAND_FIELDS;
	attr->branch_sample_type = 0;
	if (tracer == TRACER_ARM_SPE) {
		attr->sample_period = attr->sample_period ?: options->sampling.period;
		attr->sample_type |= arm_spe_fields(&pmu, attr);
	}
	attr->sample_period = attr->sample_period ?: tracer_default_period(&pmu);
	/* BTS has no timestamps, so it needs one area per thread, whichever CPU the thread runs
	 * on. */
	if (tracer == TRACER_INTEL_BTS) {
		event->cpus = &any_cpu;
		attr->inherit = false;
	}
	event->is_disabled = options->starts_disabled;
	return true;
}

void aux_set_area_size(struct event_plan *plan, struct record_options *options, uint64_t size)
{
	struct aux_options *aux = &options->aux;

	if (size < aux->area_bytes)
		notify(&options->notices, NOTICE_INFO,
		       "each AUX area is only %s, to fit the limit on locked memory (ulimit -l)",
		       describe_size(size).text);
	aux->area_bytes = size;
	array_for (event, &plan->events)
		if (event->ring == RING_AUX && !aux->takes_snapshots)
			event->attr.aux_watermark = size / 4;
}
