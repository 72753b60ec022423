#include "capture/sink/sink.h"

#include <sys/file.h>

#include "base/lock.h"
#include "base/system.h"
#include "capture/records.h"
#include "capture/sink/names.h"

#define DEFAULT_BACKLOG (256 * MIB)
/* Between dumps of overwrite rings, only sideband is held. */
#define SIDEBAND_BACKLOG (32 * MIB)
/* Under a size cap, no file takes more than this part of it, so that pruning leaves some. */
#define FILES_PER_CAP 4

struct sink {
	const struct record_options *options;
	struct preamble preamble;
	struct tape_options tape_options;
	struct tape *tape; /* NULL when parcels go to the backlog */
	struct archive *archive;
	struct heritage heritage;
	struct backlog backlog;
	bool rotates, holds, has_told_of_cap;
	uint64_t file_limit;
	uint64_t newest_sideband, sideband_a_round_ago;

	int removed_fd;
	pthread_t remover;
	bool has_remover;

	pthread_mutex_t lock;
	struct sink_progress progress;
};

static bool open_tape(struct sink *sink, struct reel_error *err)
{
	if (!(sink->tape = tape_open(&sink->tape_options, sink->options->output, err)))
		return false;
	if (sink->archive)
		flock(sink->tape->fd, LOCK_EX | LOCK_NB);
	return true;
}

static bool start_archive(struct sink *sink, int wake_fd, struct reel_error *err)
{
	const struct rotation_options *rotation = &sink->options->rotation;
	const char *output = sink->options->output;

	if (is_stream_path(output)) {
		fail(err, REEL_INVALID,
		     "a stream cannot be split into files, or given a timestamp");
		return advise(err, "name a file with -o");
	}
	/* The longest of its names, which is best found wanting before there is a dump to lose. */
	SCOPED_FREE char *name = name_unfinished(output, err);

	if (!name)
		return false;
	if (sink->holds && rotation->bytes)
		notify(&sink->options->notices, NOTICE_WARNING,
		       "overwrite rings write nothing between switches, so no size is ever "
		       "reached; "
		       "switch by signal, time or event");
	if (!sink->holds && rotation->max_bytes)
		sink->file_limit =
			MIN(sink->file_limit ?: UINT64_MAX, rotation->max_bytes / FILES_PER_CAP);

	/* A file ends with the block that takes it past its limit. */
	struct archive_options options = { sink->options, &sink->tape_options,
					   sink->file_limit * 3 / 2, wake_fd };
	return (sink->archive = archive_start(&options, err));
}

static bool prepare(struct sink *sink, const struct layout *layout, int wake_fd,
		    struct reel_error *err)
{
	const struct rotation_options *rotation = &sink->options->rotation;

	sink->rotates = rotation_is_on(rotation);
	sink->holds =
		rotation->keep_ns || (sink->rotates && !plan_uses_ring(layout->plan, RING_FORWARD));
	sink->file_limit = sink->holds ? 0 : rotation->bytes;
	sink->tape_options.sync = sink->rotates || rotation->timestamp_name;
	sink->backlog = (struct backlog){
		.max_ns = rotation->keep_ns ?: UINT64_MAX,
		.max_bytes = rotation->keep_bytes
				     ?: rotation->keep_ns ? DEFAULT_BACKLOG
							  : SIDEBAND_BACKLOG,
		.heritage = &sink->heritage,
	};
	if ((!sink->holds && !check_output_is_free(sink->options->output, err)) ||
	    !preamble_make(&sink->preamble, layout, sink->options, err) ||
	    (sink->tape_options.sync && !start_archive(sink, wake_fd, err)) ||
	    !open_tape(sink, err))
		return false;
	/* It has shown that a dump can be written, which is best known now. */
	if (sink->holds)
		tape_free(MOVE(sink->tape));
	return true;
}

struct sink *sink_open(const struct record_options *options, const struct layout *layout,
		       int wake_fd, struct reel_error *err)
{
	struct sink *sink = NEW(struct sink, err);

	if (!sink)
		return NULL;
	sink->options = options;
	sink->removed_fd = -1;
	sink->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	sink->tape_options = (struct tape_options){
		.preamble = &sink->preamble,
		.level = options->flow.level,
		.lists_build_ids = !options->sampling.no_build_ids,
		.notices = options->notices,
	};
	heritage_init(&sink->heritage, layout);
	if (prepare(sink, layout, wake_fd, err))
		return sink;
	sink_free(sink);
	return NULL;
}

static void *close_removed(void *sink)
{
	close_fd(&((struct sink *)sink)->removed_fd);
	return NULL;
}

bool sink_publish(struct sink *sink, struct reel_error *err)
{
	const struct record_options *options = sink->options;

	if (!sink->tape || sink_is_stream(sink))
		return true;
	if (!set_aside_output(options->output, sink->archive, &options->notices, &sink->removed_fd,
			      err))
		return false;
	/* The rings are filling already, and must not wait for a large file to be freed. */
	if (sink->removed_fd >= 0 &&
	    !(sink->has_remover =
		      thread_start(&sink->remover, "reel-remove", close_removed, sink, err)))
		close_removed(sink);
	return tape_publish(sink->tape, err);
}

void sink_free(struct sink *sink)
{
	if (!sink)
		return;
	if (sink->has_remover)
		pthread_join(sink->remover, NULL);
	close_removed(sink);
	archive_free(sink->archive);
	tape_free(sink->tape);
	backlog_free(&sink->backlog);
	heritage_free(&sink->heritage);
	preamble_free(&sink->preamble);
	free(sink);
}

bool sink_is_stream(const struct sink *sink)
{
	return !sink->archive && sink->tape->file.is_stream;
}

bool sink_holds(const struct sink *sink)
{
	return sink->holds;
}

uint64_t sink_file_limit(const struct sink *sink)
{
	return sink->file_limit;
}

struct archive *sink_archive(const struct sink *sink)
{
	return sink->archive;
}

static bool gather_dump(struct sink *sink, struct archive_job *job, struct reel_error *err)
{
	heritage_put(&sink->heritage, &job->state_sideband, &job->state_records);
	/* Overwrite rings give only what is new since the last dump, and so does the backlog then.
	 */
	return backlog_share(&sink->backlog, &job->parcels, err) &&
	       (sink->options->rotation.keep_ns || backlog_clear(&sink->backlog, err));
}

static bool retire_tape(struct sink *sink, struct archive_job *job, struct reel_error *err)
{
	const struct record_options *options = sink->options;
	SCOPED_CLOSE int removed = -1;

	job->tape = MOVE(sink->tape);
	if (tape_is_at(job->tape, options->output))
		return (job->path = rename_unfinished(options->output, options->output, err));
	/* Whatever has taken its name is not ours to replace. */
	return job->is_last ||
	       set_aside_output(options->output, true, &options->notices, &removed, err);
}

static bool end_file(struct sink *sink, struct archive_job flags, struct reel_error *err)
{
	struct archive_job *job = NEW(struct archive_job, err);

	if (!job)
		return false;
	*job = flags;
	job->wall_ns = clock_ns(CLOCK_REALTIME);
	if (sink->holds ? gather_dump(sink, job, err) : retire_tape(sink, job, err))
		return archive_submit(sink->archive, job, err);
	archive_job_free(job);
	return false;
}

static bool begin_file(struct sink *sink, struct reel_error *err)
{
	SCOPED_BUFFER sideband = { 0 };
	SCOPED_BUFFER records = { 0 };

	heritage_put(&sink->heritage, &sideband, &records);
	if (open_tape(sink, err) && tape_write_state(sink->tape, &sideband, &records, err) &&
	    tape_publish(sink->tape, err))
		return true;
	tape_free(MOVE(sink->tape));
	return false;
}

static bool write_parcel(struct sink *sink, const struct parcel *parcel, struct reel_error *err)
{
	if (!tape_write(sink->tape, parcel, err) ||
	    (sink->rotates && !heritage_absorb(&sink->heritage, parcel, err)))
		return false;
	/* Opening state alone may pass the limit, and a file with no sample would help nobody. */
	bool may_end = parcel->tally.samples || (parcel->end && sink->tape->tally.aux_bytes);
	bool is_full = sink->file_limit && may_end &&
		       container_size(sink->tape->container) >= sink->file_limit;

	if (parcel->end != ROUND_ENDS_FILE && !is_full)
		return true;
	return end_file(sink,
			(struct archive_job){ .was_requested = parcel->end == ROUND_ENDS_FILE },
			err) &&
	       begin_file(sink, err);
}

static void tell_of_cap(struct sink *sink)
{
	if (!sink->backlog.capped_ns || sink->has_told_of_cap)
		return;
	sink->has_told_of_cap = true;
	notify(&sink->options->notices, NOTICE_WARNING,
	       "the cap of %s holds only the last %.1f s of the %.1f s asked for; raise it with "
	       "--keep-last TIME,SIZE",
	       describe_size(sink->backlog.max_bytes).text,
	       (double)sink->backlog.capped_ns / NS_PER_SECOND,
	       (double)sink->backlog.max_ns / NS_PER_SECOND);
}

static bool hold_parcel(struct sink *sink, const struct parcel *parcel, struct reel_error *err)
{
	bool keeps_last = sink->options->rotation.keep_ns;
	/* The contents of overwrite rings come all at once, and must not push each other out. */
	bool may_trim = keeps_last || parcel->sideband.size;

	if (!backlog_add(&sink->backlog, parcel, err) ||
	    (may_trim && !backlog_trim(&sink->backlog, err)))
		return false;
	if (keeps_last)
		tell_of_cap(sink);
	return parcel->end != ROUND_ENDS_FILE ||
	       end_file(sink, (struct archive_job){ .was_requested = true }, err);
}

static void note_progress(struct sink *sink, const struct parcel *parcel)
{
	records_for (record, parcel->sideband.data, parcel->sideband.size)
		sink->newest_sideband = MAX(sink->newest_sideband, sideband_time(&record));
	GUARD(&sink->lock);
	tally_add(&sink->progress.tally, &parcel->tally);
	sink->progress.bytes =
		sink->holds ? sink->backlog.bytes
			    : sink->progress.tally.packed_bytes + sink->progress.tally.aux_bytes;
	if (parcel->end) {
		sink->progress.settled_time = sink->sideband_a_round_ago;
		sink->sideband_a_round_ago = sink->newest_sideband;
	}
}

bool sink_take(struct sink *sink, const struct parcel *parcel, struct reel_error *err)
{
	if (!(sink->holds ? hold_parcel(sink, parcel, err) : write_parcel(sink, parcel, err)))
		return false;
	note_progress(sink, parcel);
	return true;
}

struct sink_progress sink_progress(struct sink *sink)
{
	GUARD(&sink->lock);
	return sink->progress;
}

static bool finish_series(struct sink *sink, struct reel_error *err)
{
	struct tally *total = &sink->progress.tally, in_files;
	struct reel_error later;
	bool ok = !(sink->holds || sink->tape) ||
		  end_file(sink, (struct archive_job){ .is_last = true }, err);

	ok = archive_drain(sink->archive, &in_files, &sink->progress.bytes, ok ? err : &later) &&
	     ok;
	/* Loss is told in full, even where the dumps do not cover it. */
	in_files.lost = total->lost;
	*total = in_files;
	return ok;
}

bool sink_finish(struct sink *sink, const uint64_t *lost, struct reel_error *err)
{
	if (sink->archive)
		return finish_series(sink, err);
	bool ok = tape_finish(sink->tape, lost, err);

	sink->progress.tally.samples = sink->tape->tally.samples;
	sink->progress.bytes = container_size(sink->tape->container);
	return ok;
}
