/* Any bytes as a recording, through one of the converters or `diff`. Its length picks which. */
#include <fcntl.h>

#include "export/ctf/ctf.h"
#include "export/firefox/firefox.h"
#include "export/folded.h"
#include "export/html/html.h"
#include "export/json.h"
#include "export/pprof.h"
#include "input.h"
#include "view/diff.h"

enum format { CTF, DIFF, FIREFOX, FOLDED, HTML, JSON, PPROF, FORMAT_COUNT };

static const struct ctf_options ctf = { .with_sideband = true,
					.max_memory = CTF_USUAL_MEMORY,
					.packet_size = 4 * KIB };

/* The folder is never committed, so it is gone afterwards. */
static bool write_ctf(struct analysis *analysis, struct reel_error *err)
{
	SCOPED(output_dir_close) struct output_dir out = OUTPUT_DIR_NONE;

	return output_dir_open(&out, "/tmp/perfreel-fuzz.ctf", err) &&
	       ctf_export(analysis, &ctf, &out, err);
}

static bool write_diff(struct analysis *old, const struct analysis_options *options,
		       struct output_file *out, struct reel_error *err)
{
	SCOPED(analysis_cleanup) struct analysis *new = analysis_open(options, err);
	SCOPED(diff_cleanup)
	struct diff *diff = new ? diff_read(old, new, true, &options->notices, err) : NULL;

	return diff && diff_write_tables(diff, out, err) && diff_write_page(diff, out, err);
}

static bool write_as(enum format format, struct analysis *analysis,
		     const struct analysis_options *options, struct reel_error *err)
{
	SCOPED_CLOSE int sink = open("/dev/null", O_WRONLY);
	struct output_file out = { .fd = sink, .is_stream = true, .path = "-" };

	switch (format) {
	case CTF:
		return write_ctf(analysis, err);
	case DIFF:
		return write_diff(analysis, options, &out, err);
	case FIREFOX:
		return firefox_export(analysis, &(struct firefox_options){ options->time_kind },
				      &out, err);
	case FOLDED:
		return folded_export(analysis, &(struct folded_options){ 0 }, &out, err);
	case HTML:
		return html_export(analysis, &out, err);
	case JSON:
		return json_export(analysis, &out, err);
	default:
		return pprof_export(analysis, options->time_kind, &out, err);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_INPUT input = input_of(data, size);
	/* Records are whole words, so mutations that keep a file sound keep its length's low bits.
	 */
	enum format format = size / 8 % FORMAT_COUNT;
	struct analysis_options options = {
		.inputs = { (const char *[]){ input.path }, 1 },
		.symbols = NO_BINARIES,
		.time_kind = size / 8 % 5 == 4 ? TIME_WALL : TIME_CPU,
		.workers = 1,
	};
	struct reel_error err;

	if (format == JSON)
		json_prepare(&options);
	if (format == PPROF)
		pprof_prepare(&options);
	if (format == CTF && !ctf_prepare(&ctf, &options, &err))
		return 0;
	SCOPED(analysis_cleanup) struct analysis *analysis = analysis_open(&options, &err);

	if (analysis && write_as(format, analysis, &options, &err))
		analysis_outcome(analysis, &err);
	return 0;
}
