#include "fleet/summarize.h"

#include "analysis/load.h"
#include "import/summary_name.h"

/* The symbols of binaries that have come and gone must not pile up. */
enum { MAX_CACHE_USES = 64 };

static enum candidate_kind kind_of_recording(const struct reader *reader, uint64_t size)
{
	const struct reader_info *info = reader_info(reader);

	if (info->format == FORMAT_PIPE)
		return CANDIDATE_STREAM;
	/* perf writes the data's size last. */
	bool is_cut = info->format == FORMAT_FILE && !info->wrapper_format &&
		      (!info->data_size || info->data_offset + info->data_size > size);

	return is_cut ? CANDIDATE_UNFINISHED : CANDIDATE_RECORDING;
}

bool candidate_probe(struct candidate *candidate, const char *path, struct reel_error *err)
{
	const struct reader_options quiet = { .with_compressed = true,
					      .drops_aux = true,
					      .no_threads = true };
	struct summary_name name;

	*candidate = (struct candidate){ .path = path, .kind = CANDIDATE_SUMMARY };
	if (summary_name_parse(path, &name)) {
		candidate->id = name.id;
		return true;
	}
	struct input_file *file = input_file_open(path, err);

	if (!file)
		return false;
	if (!input_file_is_recording(file)) {
		if (import_detect(file) != IMPORT_PPROF)
			candidate->kind = CANDIDATE_OTHER;
		input_file_close(file);
		return true;
	}
	struct reader *reader = reader_open_file(file, &quiet, err);

	if (!reader)
		return false;
	bool ok = probe_recording(reader, PROBE_START, &candidate->info, err);

	candidate->id = candidate->info.id;
	candidate->kind = kind_of_recording(reader, candidate->info.size);
	reader_close(reader);
	return ok;
}

bool candidate_refuse(const struct candidate *candidate, struct reel_error *err)
{
	if (candidate->kind == CANDIDATE_UNFINISHED) {
		fail(err, REEL_UNSUPPORTED, "%.300s is not a finished recording", candidate->path);
		return advise(err, "wait for its recorder; if that has died, 'perfreel repair' "
				   "finishes it");
	}
	fail(err, REEL_UNSUPPORTED, "%.300s is neither a recording nor a summary", candidate->path);
	return advise(err, "push takes perf.data files, and the summaries that it has made");
}

bool summary_import(const char *path, struct profile *summary, const struct notices *notices,
		    struct reel_error *err)
{
	struct input_file *file = input_file_open(path, err);
	bool ok = file && import_profile(file, IMPORT_PPROF, summary,
					 &(struct import_options){ .notices = *notices }, err);

	input_file_close(file);
	return ok;
}

static bool import_candidate(const struct summarizer *summarizer, struct candidate *candidate,
			     struct profile *summary, struct reel_error *err)
{
	if (!summary_import(candidate->path, summary, &summarizer->options.notices, err)) {
		summary->origin.id = 0;
		return false;
	}
	if (summary->origin.id)
		return true;
	candidate->kind = CANDIDATE_OTHER;
	return candidate_refuse(candidate, err);
}

static struct analysis *open_analysis(const struct summarizer *summarizer,
				      struct candidate *candidate, enum time_kind time_kind,
				      struct reel_error *err)
{
	struct analysis_options options = summarizer->options;

	options.inputs = (name_list){ .items = &candidate->path, .count = 1 };
	options.time_kind = time_kind;
	options.source_lines = true;
	return analysis_open(&options, err);
}

static bool load(struct profile *profile, struct analysis *analysis, struct reel_error *err)
{
	const struct profile_needs needs = { .comm_only = true, .state = true, .place = true };

	return profile_load(profile, analysis, &needs, err);
}

/* The waits, and the wall time, are an event each. */
static bool add_waits(const struct summarizer *summarizer, struct candidate *candidate,
		      struct profile *summary, struct reel_error *err)
{
	SCOPED_PROFILE on_cpu = *summary;
	struct summarizer quiet = *summarizer;

	/* A loaded profile is frozen. */
	*summary = (struct profile){ 0 };
	if (!profile_merge(summary, &on_cpu, err))
		return false;
	quiet.options.notices = (struct notices){ 0 };
	for (enum time_kind kind = TIME_OFF; kind <= TIME_WALL; kind++) {
		SCOPED(analysis_cleanup)
		struct analysis *analysis = open_analysis(&quiet, candidate, kind, err);
		SCOPED_PROFILE part = { 0 };

		if (!analysis || !load(&part, analysis, err) || !profile_merge(summary, &part, err))
			return false;
	}
	return true;
}

static bool renew_symbols(struct summarizer *summarizer, struct reel_error *err)
{
	struct analysis_options *options = &summarizer->options;

	if (summarizer->uses == MAX_CACHE_USES)
		summarizer_rest(summarizer);
	summarizer->uses++;
	options->symbols.notices = options->notices;
	return options->symbol_cache ||
	       (options->symbol_cache = symbol_cache_new(&options->symbols, err));
}

bool summarize(struct summarizer *summarizer, struct candidate *candidate, struct profile *summary,
	       struct reel_error *err)
{
	if (candidate->kind == CANDIDATE_SUMMARY)
		return import_candidate(summarizer, candidate, summary, err);
	if (candidate->kind == CANDIDATE_UNFINISHED || candidate->kind == CANDIDATE_OTHER)
		return candidate_refuse(candidate, err);
	if (!renew_symbols(summarizer, err))
		return false;
	SCOPED(analysis_cleanup)
	struct analysis *analysis = open_analysis(summarizer, candidate, TIME_CPU, err);

	if (!analysis || !load(summary, analysis, err))
		return false;
	/* Its id would change as it grew, and its first samples would then count twice. */
	if (!reader_info(analysis_reader(analysis))->is_complete &&
	    analysis->stats.corruption.status == REEL_OK) {
		candidate->kind = CANDIDATE_UNFINISHED;
		return candidate_refuse(candidate, err);
	}
	if (analysis->has_switches && !add_waits(summarizer, candidate, summary, err))
		return false;
	if (!candidate->info.run.has_clock)
		notify(&summarizer->options.notices, NOTICE_WARNING,
		       "%.300s has no wall clock, so its summary ends at the file's date",
		       candidate->path);
	summary->origin.id = candidate->id;
	return analysis_outcome(analysis, err);
}

void summarizer_rest(struct summarizer *summarizer)
{
	if (summarizer->options.symbol_cache)
		symbol_cache_warn_of_missing(summarizer->options.symbol_cache);
	symbol_cache_free(MOVE(summarizer->options.symbol_cache));
	summarizer->uses = 0;
}
