#include "events/resolve.h"

#include <linux/hw_breakpoint.h>

#include "base/buffer.h"
#include "events/aux_pmu.h"
#include "events/names.h"
#include "events/terms.h"
#include "events/vendor.h"
#include "tracepoint/tracefs.h"

struct event_resolver {
	struct event_specs *specs;
	const struct event_sources *sources;
	struct parsed_event parsed;
	size_t first; /* index of the first spec that this event adds */
};

static bool found_any(const struct event_resolver *r)
{
	return r->specs->list.count > r->first;
}

static struct event_spec *add_spec(struct event_resolver *r, const char *name,
				   struct reel_error *err)
{
	struct event_spec spec = {
		.name = arena_strdup(&r->specs->strings, name),
		.leader = r->specs->list.count,
	};

	if (spec.name && array_push(&r->specs->list, spec))
		return &r->specs->list.items[spec.leader];
	fail_no_memory(err);
	return NULL;
}

static bool apply_terms_and_modifiers(struct event_resolver *r, struct event_spec *spec,
				      const struct pmu *pmu, struct reel_error *err)
{
	return (!r->parsed.terms ||
		apply_terms(spec, r->parsed.terms, pmu, &r->specs->strings, err)) &&
	       apply_modifiers(spec, r->parsed.modifiers, err);
}

/* Arm SPE also has a cpumask, which lists the CPUs that have it, but it follows tasks. */
static bool is_uncore(const struct pmu *pmu)
{
	return !pmu_is_core(pmu) && pmu_has(pmu, "cpumask") && !tracer_of(pmu->name);
}

/* On a hybrid CPU, the upper 32 bits of a generic event's config select the core PMU. */
static bool set_extended_type(const struct event_resolver *r, struct event_spec *spec,
			      const struct pmu *pmu, struct reel_error *err)
{
	SCOPED_DIR_LIST cores = { 0 };

	if (spec->attr.type != PERF_TYPE_HARDWARE && spec->attr.type != PERF_TYPE_HW_CACHE)
		return true;
	if (!pmu_list_hybrid(&cores, r->sources, err))
		return false;
	if (cores.names.count)
		spec->attr.config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
	return true;
}

static struct event_spec *add_on_pmu(struct event_resolver *r, const struct pmu *pmu,
				     const char *name, struct reel_error *err)
{
	struct event_spec *spec = add_spec(r, name, err);

	if (!spec || !pmu_read_cpus(pmu, &spec->cpus, err))
		return NULL;
	spec->is_uncore = is_uncore(pmu);
	spec->attr.type = pmu->type;
	spec->filters_addresses = pmu_has(pmu, "nr_addr_filters");
	spec->pmu = arena_strdup(&r->specs->strings, pmu->name);
	if (!spec->pmu)
		fail_no_memory(err);
	return spec->pmu ? spec : NULL;
}

/* Formats PMU/[EVENT,]TERMS/MODIFIERS, the name of an event that was expanded to several PMUs. */
static const char *name_on_pmu(struct buffer *name, const struct event_resolver *r, const char *pmu,
			       const char *event)
{
	const char *terms = r->parsed.terms ? r->parsed.terms : "";

	put_format(name, "%s/%s%s%s/%s", pmu, event, *event && *terms ? "," : "", terms,
		   r->parsed.modifiers);
	return buffer_string(name);
}

static bool add_hybrid(struct event_resolver *r, const struct perf_event_attr *generic,
		       const char *core, struct reel_error *err)
{
	SCOPED_BUFFER name = { 0 };
	SCOPED_PMU(pmu);

	if (!pmu_open(&pmu, r->sources, core))
		return true;
	struct event_spec *spec =
		add_on_pmu(r, &pmu, name_on_pmu(&name, r, core, r->parsed.name), err);
	if (!spec)
		return false;
	spec->attr.type = generic->type == PERF_TYPE_RAW ? pmu.type : generic->type;
	spec->attr.config = generic->config;
	return apply_terms_and_modifiers(r, spec, NULL, err) &&
	       set_extended_type(r, spec, &pmu, err);
}

static bool add_generic(struct event_resolver *r, const struct perf_event_attr *generic,
			struct reel_error *err)
{
	SCOPED_DIR_LIST cores = { 0 };

	if (generic->type != PERF_TYPE_SOFTWARE && !pmu_list_hybrid(&cores, r->sources, err))
		return false;
	array_for (core, &cores.names)
		if (!add_hybrid(r, generic, *core, err))
			return false;
	if (found_any(r))
		return true;
	struct event_spec *spec = add_spec(r, r->parsed.text, err);
	if (!spec)
		return false;
	spec->attr = *generic;
	return apply_terms_and_modifiers(r, spec, NULL, err);
}

/* `alias` is "" if the terms alone define the event. */
static bool add_pmu_event(struct event_resolver *r, const struct pmu *pmu, const char *alias,
			  const char *name, struct reel_error *err)
{
	struct event_spec *spec = add_on_pmu(r, pmu, name, err);
	SCOPED_BUFFER terms = { 0 };

	put_tracer_default_terms(&terms, pmu);
	put_format(&terms, "%s,%s", alias, r->parsed.terms ? r->parsed.terms : "");
	return spec && buffer_check(&terms, err) &&
	       apply_terms(spec, buffer_string(&terms), pmu, &r->specs->strings, err) &&
	       apply_modifiers(spec, r->parsed.modifiers, err) &&
	       set_extended_type(r, spec, pmu, err);
}

/* Adds an event on each PMU that matches the name or, with `as_alias`, that has it as an alias. */
static bool add_on_each_pmu(struct event_resolver *r, bool as_alias, struct reel_error *err)
{
	const char *alias = as_alias ? r->parsed.name : "";
	SCOPED_DIR_LIST pmus = { 0 };
	size_t kept = 0;

	if (!pmu_list_all(&pmus, r->sources, err))
		return false;
	array_for (name, &pmus.names) {
		SCOPED_PMU(pmu);
		char terms[2];

		if (as_alias ? pmu_open(&pmu, r->sources, *name) &&
				       pmu_find_alias(&pmu, alias, terms, sizeof terms)
			     : pmu_name_matches(r->parsed.name, *name))
			pmus.names.items[kept++] = *name;
	}
	pmus.names.count = kept;
	array_for (name, &pmus.names) {
		SCOPED_BUFFER label = { 0 };
		SCOPED_PMU(pmu);
		const char *text = kept > 1 ? name_on_pmu(&label, r, *name, alias) : r->parsed.text;

		if (pmu_open(&pmu, r->sources, *name) && !add_pmu_event(r, &pmu, alias, text, err))
			return false;
	}
	return true;
}

/* Opens the PMU of this type, whose name `pmus` then holds. */
static bool open_pmu_of_type(const struct event_resolver *r, const struct dir_list *pmus,
			     uint32_t type, struct pmu *pmu)
{
	array_for (name, &pmus->names) {
		if (pmu_open(pmu, r->sources, *name) && pmu->type == type)
			return true;
		pmu_close(pmu);
	}
	return false;
}

static bool add_vendor_event(struct event_resolver *r, struct reel_error *err)
{
	struct vendor_encoding encodings[MAX_VENDOR_ENCODINGS];
	size_t count = vendor_encode(r->parsed.name, encodings);
	SCOPED_DIR_LIST pmus = { 0 };

	if (count && !pmu_list_all(&pmus, r->sources, err))
		return false;
	while (count) {
		const struct vendor_encoding *encoding = &encodings[--count];
		SCOPED_BUFFER label = { 0 };
		SCOPED_PMU(pmu);
		bool has_pmu = open_pmu_of_type(r, &pmus, encoding->type, &pmu);
		const char *name = has_pmu && (count || found_any(r))
					   ? name_on_pmu(&label, r, pmu.name, r->parsed.name)
					   : r->parsed.text;
		struct event_spec *spec =
			has_pmu ? add_on_pmu(r, &pmu, name, err) : add_spec(r, name, err);

		if (!spec)
			return false;
		set_vendor_encoding(&spec->attr, encoding);
		if (!apply_terms_and_modifiers(r, spec, has_pmu ? &pmu : NULL, err))
			return false;
	}
	return true;
}

static enum tool_event find_tool_event(const char *name)
{
	static const char *const names[] = { [TOOL_DURATION_TIME] = "duration_time",
					     [TOOL_USER_TIME] = "user_time",
					     [TOOL_SYSTEM_TIME] = "system_time" };
	enum tool_event tool = TOOL_EVENT_COUNT - 1;

	while (tool && strcmp(name, names[tool]) != 0)
		tool--;
	return tool;
}

static bool add_tool_event(struct event_resolver *r, enum tool_event tool, struct reel_error *err)
{
	if (!r->sources->has_tool_events) {
		fail(err, REEL_INVALID, "%s cannot be sampled", r->parsed.name);
		return advise(err, "'perfreel stat' counts it");
	}
	struct event_spec *spec = add_spec(r, r->parsed.text, err);

	if (spec) {
		spec->tool = tool;
		spec->unit = "ns";
	}
	return spec;
}

/* Resolves any name but a tracepoint's. It succeeds even if nothing matches. */
static bool add_named(struct event_resolver *r, struct reel_error *err)
{
	struct perf_event_attr generic = { 0 };
	SCOPED_PMU(pmu);

	if (r->parsed.terms && pmu_open(&pmu, r->sources, r->parsed.name))
		return add_pmu_event(r, &pmu, "", r->parsed.text, err);
	if (find_generic_event(r->parsed.name, &generic))
		return add_generic(r, &generic, err);
	if (find_tool_event(r->parsed.name))
		return add_tool_event(r, find_tool_event(r->parsed.name), err);
	if ((r->parsed.terms && !add_on_each_pmu(r, false, err)) ||
	    (!found_any(r) && !add_on_each_pmu(r, true, err)))
		return false;
	return found_any(r) || add_vendor_event(r, err);
}

static bool add_tracepoint(void *context, const struct tracefs_event *event, struct reel_error *err)
{
	struct event_resolver *r = context;
	struct event_spec *spec = add_spec(r, event->name, err);

	if (!spec)
		return false;
	spec->tracepoint = spec->name;
	spec->attr.type = PERF_TYPE_TRACEPOINT;
	spec->attr.config = event->id;
	return apply_terms_and_modifiers(r, spec, NULL, err);
}

static bool add_tracepoints(struct event_resolver *r, struct reel_error *err)
{
	SCOPED_CLOSE int tracefs = tracefs_open(r->sources->tracefs, err);

	return tracefs >= 0 &&
	       tracefs_find(tracefs, r->parsed.name, r->parsed.suffix, add_tracepoint, r, err);
}

static bool add_breakpoint(struct event_resolver *r, struct reel_error *err)
{
	struct event_spec *spec = add_spec(r, r->parsed.text, err);
	uint32_t access = r->parsed.access ? r->parsed.access : HW_BREAKPOINT_RW;
#ifdef __aarch64__
	const uint64_t instruction_length = HW_BREAKPOINT_LEN_4;
#else
	const uint64_t instruction_length = sizeof(long);
#endif

	if (!spec)
		return false;
	spec->attr.type = PERF_TYPE_BREAKPOINT;
	spec->attr.sample_period = 1;
	spec->attr.bp_type = access;
	spec->attr.bp_addr = r->parsed.address;
	spec->attr.bp_len = r->parsed.length		? r->parsed.length
			    : access == HW_BREAKPOINT_X ? instruction_length
							: HW_BREAKPOINT_LEN_4;
	return apply_terms_and_modifiers(r, spec, NULL, err);
}

static bool fail_unknown_name(const struct event_resolver *r, struct reel_error *err)
{
	struct suggestion nearest = { .word = r->parsed.name };
	SCOPED_DIR_LIST pmus = { 0 };

	if (r->parsed.terms && pmu_list_all(&pmus, r->sources, err))
		array_for (name, &pmus.names)
			suggest(&nearest, *name);
	if (r->parsed.terms && strcmp(r->parsed.name, "cpu") == 0) {
		fail(err, REEL_INVALID, "this machine has no PMU 'cpu'");
		return advise(err, "'perfreel list pmu' shows the ones that it has; most virtual "
				   "machines have no hardware counters");
	}
	if (!*nearest.best)
		return fail_unknown_event(r->parsed.name, r->sources, err);
	fail(err, REEL_INVALID, "unknown PMU '%s'", r->parsed.name);
	return advise(err, "did you mean '%s'? 'perfreel list pmu' shows them all", nearest.best);
}

/* NAME:SUFFIX is either an event with modifiers or a tracepoint, depending on what the host has. */
static bool add_with_suffix(struct event_resolver *r, struct reel_error *err)
{
	const struct parsed_event *parsed = &r->parsed;
	bool ends_at_suffix = !parsed->terms && !*parsed->modifiers;
	struct event_resolver modified = *r;
	struct perf_event_attr generic;
	SCOPED_BUFFER name = { 0 };

	modified.parsed.modifiers = parsed->suffix;
	if (ends_at_suffix && are_modifiers(parsed->suffix)) {
		if (!add_named(&modified, err))
			return false;
		return found_any(r) || (add_tracepoints(r, err) && found_any(r)) ||
		       fail_unknown_name(r, err);
	}
	bool searched = add_tracepoints(r, err);
	if (found_any(r))
		return searched;
	if (ends_at_suffix && find_generic_event(parsed->name, &generic))
		return add_named(&modified, err); /* reports the invalid modifier */
	put_format(&name, "%s:%s", parsed->name, parsed->suffix);
	return searched && fail_unknown_event(buffer_string(&name), r->sources, err);
}

bool resolve_event(struct event_specs *specs, const struct parsed_event *parsed,
		   const struct event_sources *sources, struct reel_error *err)
{
	struct event_resolver r = {
		.specs = specs,
		.sources = sources,
		.parsed = *parsed,
		.first = specs->list.count,
	};

	if (parsed->is_breakpoint)
		return add_breakpoint(&r, err);
	if (parsed->suffix)
		return add_with_suffix(&r, err);
	return add_named(&r, err) && (found_any(&r) || fail_unknown_name(&r, err));
}
