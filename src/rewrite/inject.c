#include "format/feature_values.h"
#include "rewrite/build_ids.h"
#include "rewrite/feed.h"

static bool copy_records(struct feed *feed, struct copier *copier,
			 const struct inject_options *options, struct reel_error *err)
{
	SCOPED(build_id_finder_free)
	struct build_id_finder finder = {
		.metadata = reader_metadata(feed->reader),
		.copier = copier,
		.notices = options->rewrite.notices,
	};

	for (const struct record *record; (record = feed_next(feed));) {
		bool is_mapping = record->type == RECORD_MMAP || record->type == RECORD_MMAP2;

		if (is_mapping && options->adds_build_ids && !find_build_id(&finder, record, err))
			return false;
		if (!copier_add_record(copier, record, err))
			return false;
	}
	warn_of_missing_build_ids(&finder);
	if (metadata_lost_tracing_data(reader_metadata(feed->reader)))
		notify(&options->rewrite.notices, NOTICE_WARNING,
		       "the recording lacks its tracing data, so perf will not open the output; "
		       "'perfreel repair' supplies it");
	return true;
}

/* A file without the damaged part would look complete, and might even replace the input. */
bool finish_injection(struct copier *copier, bool was_valid, struct reel_error *err)
{
	struct reel_error ignored;

	if (was_valid)
		return copier_finish(copier, err);
	if (copier_is_stream(copier))
		copier_finish(copier, &ignored);
	else if (err->status == REEL_CORRUPT)
		advise(err, "nothing was written; 'perfreel repair' recovers everything that is "
			    "readable");
	return false;
}

bool inject(const struct inject_options *options, struct reel_error *err)
{
	SCOPED_FEED feed = { 0 };

	if (!feed_open(&feed, options->input, (struct reader_options){ 0 }, &options->rewrite, err))
		return false;
	SCOPED(copier_release)
	struct copier *copier = feed_open_output(&feed, reader_metadata(feed.reader), err);

	return copier && copy_records(&feed, copier, options, err) &&
	       finish_injection(copier, reader_outcome(feed.reader, err), err);
}
