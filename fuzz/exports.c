/* Any bytes as a recording, through one of the converters, `sched` or `diff`. Its length picks
 * which. */
#include <fcntl.h>

#include "analysis/load.h"
#include "export/ctf/ctf.h"
#include "export/firefox/firefox.h"
#include "export/folded.h"
#include "export/html/html.h"
#include "export/json.h"
#include "export/perfetto/perfetto.h"
#include "export/pprof.h"
#include "input.h"
#include "view/diff.h"
#include "view/sched/latency.h"
#include "view/sched/reader.h"
#include "view/sched/timehist.h"

/* Those from CTF on read the samples themselves. */
enum format {
	DIFF,
	FIREFOX,
	FOLDED,
	HTML,
	PPROF,
	CTF,
	JSON,
	LATENCY,
	PERFETTO,
	TIMEHIST,
	FORMAT_COUNT
};

static const struct ctf_options ctf = { .with_sideband = true,
					.max_memory = CTF_USUAL_MEMORY,
					.packet_size = 4 * KIB };

/* The directory is never committed, so it is gone afterwards. */
static bool write_ctf(struct analysis *analysis, struct reel_error *err)
{
	SCOPED(output_dir_close) struct output_dir out = OUTPUT_DIR_NONE;

	return output_dir_open(&out, "/tmp/perfreel-fuzz.ctf", err) &&
	       ctf_export(analysis, &ctf, &out, err);
}

static bool write_diff(struct profile *profiles, const struct analysis *old,
		       const struct profile_needs *needs, struct output_file *out,
		       struct reel_error *err)
{
	const struct analysis_options *options = &old->options;
	SCOPED(analysis_cleanup) struct analysis *new = analysis_open(options, err);
	SCOPED(diff_free) struct diff diff = { 0 };

	return new &&profile_load(&profiles[SIDE_NEW], new, needs, err) &&
	       diff_init(&diff, profiles, &options->notices, err) &&
	       diff_write_tables(&diff, out, err) &&
	       html_export_diff(profiles, &diff.pairs, &(struct html_options){ { old, new } }, out,
				err);
}

static bool write_profile(enum format format, struct analysis *analysis, struct profile *profiles,
			  struct output_file *out, struct reel_error *err)
{
	const struct profile_needs needs = {
		.state = true,
		.timeline = format == FIREFOX || format == HTML,
		.fields = format == FIREFOX,
	};

	if (!profile_load(profiles, analysis, &needs, err))
		return false;
	switch (format) {
	case DIFF:
		return write_diff(profiles, analysis, &needs, out, err);
	case FIREFOX:
		return firefox_export(profiles, &(struct firefox_options){ 0 }, out, err);
	case FOLDED:
		return folded_export(profiles, &(struct folded_options){ 0 }, out, err);
	case HTML:
		return html_export(profiles, &(struct html_options){ { analysis } }, out, err);
	default:
		return pprof_export(profiles, &(struct pprof_options){ 0 }, out, err);
	}
}

static bool write_samples(enum format format, struct analysis *analysis, struct output_file *out,
			  struct reel_error *err)
{
	static const struct timehist_options timehist = { .with_summary = true,
							  .wakeups = true,
							  .migrations = true,
							  .next = true,
							  .cpu_visual = true,
							  .max_stack = 5 };

	switch (format) {
	case CTF:
		return write_ctf(analysis, err);
	case JSON:
		return json_export(analysis, out, err);
	case LATENCY:
		return latency_write(analysis, &(struct latency_options){ 0 }, out, err);
	case PERFETTO:
		return perfetto_export(analysis, out, err);
	default:
		return timehist_write(analysis, &timehist, out, err);
	}
}

static bool write_as(enum format format, struct analysis *analysis, struct reel_error *err)
{
	SCOPED_CLOSE int sink = open("/dev/null", O_WRONLY);
	struct output_file out = { .fd = sink, .is_stream = true, .path = "-" };
	struct profile profiles[SIDE_COUNT] = { 0 };
	bool ok = format >= CTF ? write_samples(format, analysis, &out, err)
				: write_profile(format, analysis, profiles, &out, err);

	profile_free(&profiles[SIDE_OLD]);
	profile_free(&profiles[SIDE_NEW]);
	return ok;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_INPUT input = input_of(data, size);
	/* Records are whole words, so mutations that keep a file valid keep its length's low bits.
	 */
	enum format format = size / 8 % FORMAT_COUNT;
	struct analysis_options options = {
		.inputs = { (const char *[]){ input.path }, 1 },
		.symbols = NO_BINARIES,
		.time_kind = size / 8 % 7 == 4 && format < LATENCY ? TIME_WALL : TIME_CPU,
		.accepts_profiles = format < CTF && format != FIREFOX,
		.source_lines = format == PPROF,
		.workers = 1,
	};
	struct reel_error err;

	if (format == JSON)
		json_prepare(&options);
	if (format == LATENCY || format == TIMEHIST)
		sched_prepare(&options);
	if (format == PERFETTO && !perfetto_prepare(&options, &err))
		return 0;
	if (format == CTF && !ctf_prepare(&ctf, &options, &err))
		return 0;
	SCOPED(analysis_cleanup) struct analysis *analysis = analysis_open(&options, &err);

	if (analysis && write_as(format, analysis, &err))
		analysis_outcome(analysis, &err);
	return 0;
}
