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
static bool write_ctf(struct profile *profile, struct reel_error *err)
{
	SCOPED(output_dir_close) struct output_dir out = OUTPUT_DIR_NONE;

	return output_dir_open(&out, "/tmp/perfreel-fuzz.ctf", err) &&
	       ctf_export(profile, &ctf, &out, err);
}

static bool write_diff(struct profile *old, const struct profile_options *options,
		       struct output_file *out, struct reel_error *err)
{
	SCOPED(profile_cleanup) struct profile *new = profile_open(options, err);
	SCOPED(diff_cleanup)
	struct diff *diff = new ? diff_read(old, new, true, &options->notices, err) : NULL;

	return diff && diff_write_tables(diff, out, err) && diff_write_page(diff, out, err);
}

static bool write_as(enum format format, struct profile *profile,
		     const struct profile_options *options, struct reel_error *err)
{
	SCOPED_CLOSE int sink = open("/dev/null", O_WRONLY);
	struct output_file out = { .fd = sink, .is_stream = true, .path = "-" };

	switch (format) {
	case CTF:
		return write_ctf(profile, err);
	case DIFF:
		return write_diff(profile, options, &out, err);
	case FIREFOX:
		return firefox_export(profile, &(struct firefox_options){ options->time_kind },
				      &out, err);
	case FOLDED:
		return folded_export(profile, &(struct folded_options){ 0 }, &out, err);
	case HTML:
		return html_export(profile, &out, err);
	case JSON:
		return json_export(profile, &out, err);
	default:
		return pprof_export(profile, options->time_kind, &out, err);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_INPUT input = input_of(data, size);
	/* Records are whole words, so mutations that keep a file sound keep its length's low bits.
	 */
	enum format format = size / 8 % FORMAT_COUNT;
	struct profile_options options = {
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
	SCOPED(profile_cleanup) struct profile *profile = profile_open(&options, &err);

	if (profile && write_as(format, profile, &options, &err))
		profile_outcome(profile, &err);
	return 0;
}
