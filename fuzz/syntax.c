/* Fuzzes the parsers of flag values: events, call graphs, sizes, times, lists and columns. */
#include <assert.h>

#include "../tests/lib/machines.h"
#include "analysis/time_ranges.h"
#include "events/spec.h"
#include "input.h"
#include "view/report/options.h"
#include "view/script/fields.h"

static char root[] = "/tmp/perfreel-fuzz-XXXXXX";

static void clean_up(void)
{
	remove_machines(root);
}

static void parse_events(const char *text, const char *machine)
{
	SCOPED(event_specs_free) struct event_specs specs = { 0 };
	char sysfs[PATH_MAX], tracefs[PATH_MAX];
	struct reel_error err;

	snprintf(sysfs, sizeof sysfs, "%s/%s", root, machine);
	snprintf(tracefs, sizeof tracefs, "%s/tracing", root);
	if (!event_specs_add(&specs, text,
			     &(struct event_sources){ .sysfs = sysfs, .tracefs = tracefs }, &err)) {
		assert(err.status == REEL_INVALID && *err.message && !specs.list.count);
		return;
	}
	assert(specs.list.count);
	for (size_t i = 0; i < specs.list.count; i++) {
		const struct event_spec *spec = &specs.list.items[i];

		assert(*spec->name && (spec->leader == i || spec->leader == spec[-1].leader));
	}
	event_specs_filter(&specs, text, &err);
}

static void parse_view_options(const char *text)
{
	struct time_ranges times = { 0 };
	struct reel_error err;

	if (time_ranges_parse(&times, text,
			      (struct time_range){ .first = 1000, .last = UINT64_MAX / 2 }, &err))
		array_for (range, &times.list)
			assert(range->first <= range->last);
	array_free(&times.list);
	field_choice_parse(&(struct field_choice){ 0 }, text, &err);
	SCOPED(report_options_free) struct report_options report = { 0 };

	columns_parse(&report.sort, &report.labels, text, &err);
	graph_options_parse(&report.graph, text, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static bool has_machines;
	SCOPED_FREE char *text = strndup(size ? (const char *)data : "", size);
	struct call_graph call_graph;
	struct reel_error err;
	int_list list = { 0 };
	uint64_t number;

	if (!has_machines && !(has_machines = make_machines(root) && atexit(clean_up) == 0))
		abort();
	parse_events(text, size % 2 ? "plain" : "hybrid");
	parse_view_options(text);
	parse_call_graph(text, &call_graph, &err);
	parse_branch_filter(text, &number, &err);
	parse_size(text, &number, &err);
	parse_duration(text, &number, &err);
	parse_int_list(text, &list, &err);
	array_free(&list);
	return 0;
}
