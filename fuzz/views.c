/* Any bytes as a recording, through `script` and `report`. Its length picks the options. */
#include <fcntl.h>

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

static void show_report(const struct analysis_options *options, size_t choice,
			struct output_file *out)
{
	struct report_options shown = { .graph.style = choice % GRAPH_NONE,
					.no_children = choice & 4 };
	struct reel_error err;
	SCOPED(analysis_cleanup) struct analysis *analysis = analysis_open(options, &err);

	if (!analysis || !columns_parse(&shown.sort, "+tid,tgid,cpu,srcline,trace", &err))
		return;
	SCOPED(report_cleanup) struct report *report = report_read(analysis, &shown, &err);

	if (report)
		report_write(report, &options->filters, out, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_INPUT input = input_of(data, size);
	SCOPED_CLOSE int sink = open("/dev/null", O_WRONLY);
	struct output_file out = { .fd = sink, .is_stream = true, .path = "-" };
	struct analysis_options options = {
		.inputs = { (const char *[]){ input.path }, 1 },
		.symbols = NO_BINARIES,
		.time_kind = size / 8 % 3,
		.workers = 1,
	};

	show_script(&options, size / 8, &out);
	show_report(&options, size / 24, &out);
	return 0;
}
