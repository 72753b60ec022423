/* Any bytes as a recording, through `script` and `report`. Its length picks the options, and
 * whether it is given twice, which merges it with itself. */
#include <fcntl.h>

#include "analysis/load.h"
#include "input.h"
#include "view/report/report.h"
#include "view/script/script.h"

static void show_script(const struct analysis_options *options, size_t choice,
			struct output_file *out)
{
	static const char *const fields[] = { "+misc", "+misc,+dsoff", "+addr,+data_src", "+uregs",
					      "+brstack,+brstacksym" };
	struct script_options script = { .show_tasks = true,
					 .show_mmaps = true,
					 .show_losses = true,
					 .show_switches = true,
					 .show_namespaces = true };
	struct reel_error err;
	SCOPED(analysis_cleanup) struct analysis *analysis = analysis_open(options, &err);

	if (!field_choice_parse(&script.fields, fields[choice % ARRAY_SIZE(fields)], &err))
		abort();
	if (analysis && script_write(analysis, &script, out, &err))
		analysis_outcome(analysis, &err);
}

static void show_report(struct analysis_options options, size_t choice, struct output_file *out)
{
	SCOPED(report_options_free)
	struct report_options shown = {
		.graph = { .style = choice % GRAPH_NONE, .order = choice / 8 % 3 },
		.no_children = choice & 4,
		.hide_unresolved = choice % 7 == 0,
	};
	SCOPED_PROFILE profile = { 0 };
	struct reel_error err;

	if (!columns_parse(&shown.sort, &shown.labels, "+tid,tgid,cpu,srcline,trace,cgroup", &err))
		abort();
	const struct profile_needs needs = report_prepare(&shown, &options);
	SCOPED(analysis_cleanup) struct analysis *analysis = analysis_open(&options, &err);

	if (analysis && profile_load(&profile, analysis, &needs, &err))
		report_write(&profile, &shown, &options.filters, 0, out, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_INPUT input = input_of(data, size);
	SCOPED_CLOSE int sink = open("/dev/null", O_WRONLY);
	struct output_file out = { .fd = sink, .is_stream = true, .path = "-" };
	struct analysis_options options = {
		.inputs = { .items = (const char *[]){ input.path, input.path },
			    .count = 1 + (size / 8 % 11 == 0) },
		.symbols = NO_BINARIES,
		.time_kind = size / 8 % 3,
		.workers = 1,
	};

	show_script(&options, size / 8, &out);
	show_report(options, size / 24, &out);
	return 0;
}
