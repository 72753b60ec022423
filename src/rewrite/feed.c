#include "rewrite/feed.h"

#include <limits.h>
#include <stdio.h>

#include "import/import.h"
#include "stream/read/location.h"

static void warn_about_kcore(const char *path, const struct notices *notices)
{
	char directory[PATH_MAX];

	snprintf(directory, sizeof directory, "%s/kcore_dir", path);
	if (access(directory, F_OK) == 0)
		notify(notices, NOTICE_WARNING,
		       "a single file cannot hold %s; keep it to decode the kernel's code",
		       directory);
}

static struct reader *open_recording(const char *path, const struct reader_options *reading,
				     struct reel_error *err)
{
	struct input_file *file = input_file_open(path, err);
	enum import_format format = file ? import_detect(file) : IMPORT_NONE;

	if (format == IMPORT_NONE)
		return file ? reader_open_file(file, reading, err) : NULL;
	import_fail_totals_only(input_file_name(file), import_format_name(format), "this command",
				err);
	input_file_close(file);
	return NULL;
}

bool feed_open(struct feed *feed, const char *path, struct reader_options reading,
	       const struct rewrite_options *options, struct reel_error *err)
{
	reading.notices = options->notices;
	*feed = (struct feed){ .reader = open_recording(path, &reading, err), .options = options };
	if (!feed->reader || reader_info(feed->reader)->format != FORMAT_DIRECTORY)
		return feed->reader;
	warn_about_kcore(path, &options->notices);
	feed_close(feed);
	feed->was_merged = reading.by_time = true;
	feed->reader = reader_open(path, &reading, err);
	return feed->reader;
}

void feed_close(struct feed *feed)
{
	reader_close(MOVE(feed->reader));
}

/* Matches a pipe that perf 6.1 could read, or the output of a killed perf, which has no
 * features. */
static bool may_suit_old_perf(const struct feed *feed, const struct metadata *metadata)
{
	struct cursor bytes;

	return !metadata_feature(metadata, FEATURE_E_MACHINE, &bytes) &&
	       (reader_info(feed->reader)->format == FORMAT_PIPE ||
		!metadata_string(metadata, FEATURE_OSRELEASE));
}

struct copier *feed_open_output(const struct feed *feed, const struct metadata *metadata,
				struct reel_error *err)
{
	struct copier_options copying = {
		.path = feed->options->output,
		.metadata = metadata,
		.level = feed->options->level,
		.shortens_attrs = may_suit_old_perf(feed, metadata),
		.drops_stack_copies = feed->drops_stack_copies,
		.notices = feed->options->notices,
	};
	const struct reader_info *input = reader_info(feed->reader);

	if (input->format == FORMAT_DIRECTORY && is_part_of_directory(copying.path, input->name)) {
		fail(err, REEL_INVALID, "the output %s would overwrite part of the input directory",
		     copying.path);
		advise(err, "choose a path outside it with -o");
		return NULL;
	}
	return copier_open(&copying, err);
}

const struct record *feed_round(struct feed *feed)
{
	bool swap = reader_metadata(feed->reader)->swap;

	store_u32(feed->round_bytes, RECORD_FINISHED_ROUND, swap);
	store_u16(feed->round_bytes + 6, RECORD_HEADER_SIZE, swap);
	feed->round = (struct record){
		.bytes = feed->round_bytes,
		.size = RECORD_HEADER_SIZE,
		.type = RECORD_FINISHED_ROUND,
		.swap = swap,
	};
	return &feed->round;
}

const struct record *feed_tick(struct feed *feed)
{
	uint64_t done, total;

	feed->since_tick = 0;
	reader_progress(feed->reader, &done, &total);
	if (feed->options->progress.report)
		feed->options->progress.report(feed->options->progress.context, done, total);
	/* A directory has no rounds. Without them, readers would have to sort the whole output. */
	return feed->was_merged ? feed_round(feed) : NULL;
}
