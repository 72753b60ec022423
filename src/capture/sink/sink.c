#include "capture/sink/sink.h"

#include <inttypes.h>
#include <sys/eventfd.h>
#include <sys/file.h>

#include "base/lock.h"
#include "base/system.h"
#include "capture/records.h"
#include "capture/sink/file_names.h"
#include "capture/sink/slicer.h"

#define DEFAULT_FLIGHT_BYTES (256 * MIB)
/* Between dumps of overwrite rings, only sideband is buffered. */
#define SIDEBAND_FLIGHT_BYTES (32 * MIB)
/* Under a size cap, a file is limited to 1/N of the cap, so that pruning leaves several files. */
#define MIN_FILES_UNDER_CAP 4
/* While the disk is full, rotation holds this much in memory before it gives up. */
#define MAX_BACKLOG_BYTES (32 * MIB)

struct record_sink {
	const struct record_options *options;
	struct file_preamble preamble;
	struct data_file_options file_options;
	struct data_file *data_file; /* NULL when chunks go to the flight buffer */
	struct file_finalizer *finalizer;
	struct name_timestamps unfinished_timestamps;
	struct rotation_state rotation_state;
	struct flight_buffer flight_buffer; /* also the backlog of a rotation whose disk is full */
	struct live_slicer slicer;
	bool rotates, is_flight_recorder, has_warned_of_cap, has_warned_of_opening;
	bool is_disk_full;
	uint64_t file_limit;
	uint64_t ended_files_bytes;
	int wake_fd;
	uint64_t newest_sideband, previous_round_sideband;

	int removed_fd;
	pthread_t remover;
	bool has_remover;

	pthread_mutex_t lock;
	struct sink_progress progress;
};

static bool open_data_file(struct record_sink *sink, struct reel_error *err)
{
	if (!(sink->data_file = data_file_open(&sink->file_options, sink->options->output, err)))
		return false;
	if (sink->finalizer)
		flock(sink->data_file->fd, LOCK_EX | LOCK_NB);
	return true;
}

static bool start_finalizer(struct record_sink *sink, struct reel_error *err)
{
	const struct rotation_options *rotation = &sink->options->rotation;
	const char *output = sink->options->output;

	if (is_stream_path(output)) {
		fail(err, REEL_INVALID,
		     "a stream cannot be split into files, or given a timestamp");
		return advise(err, "name a file with -o");
	}
	/* Check now that the longest file name is valid, rather than lose a dump to it later. */
	SCOPED_FREE char *name = name_unfinished(output, sink->unfinished_timestamps, err);

	if (!name)
		return false;
	if (sink->is_flight_recorder && sink->options->max_size) {
		fail(err, REEL_INVALID,
		     "--max-size stops at a size on disk, but only dumps would be written");
		return advise(err, "cap the dumps with --switch-max-size");
	}
	if (sink->is_flight_recorder && rotation->bytes)
		notify(&sink->options->notices, NOTICE_WARNING,
		       "overwrite rings write nothing between switches, so the size limit is never "
		       "reached; switch by signal, time or event");
	if (!sink->is_flight_recorder && rotation->max_bytes)
		sink->file_limit = MIN(sink->file_limit ?: UINT64_MAX,
				       rotation->max_bytes / MIN_FILES_UNDER_CAP);

	struct finalizer_options options = {
		.record = sink->options,
		.file_options = &sink->file_options,
		.wake_fd = sink->wake_fd,
	};
	return (sink->finalizer = finalizer_start(&options, err));
}

static bool prepare(struct record_sink *sink, const struct record_layout *layout,
		    struct reel_error *err)
{
	const struct rotation_options *rotation = &sink->options->rotation;

	sink->rotates = rotation_is_on(rotation);
	sink->is_flight_recorder =
		rotation->keep_ns || (sink->rotates && !plan_uses_ring(layout->plan, RING_FORWARD));
	sink->file_limit = sink->is_flight_recorder ? 0 : rotation->bytes;
	sink->file_options.sync = sink->rotates || rotation->timestamp_name;
	sink->file_options.retries_chunks = sink->rotates && !sink->is_flight_recorder;
	sink->flight_buffer = (struct flight_buffer){
		.max_ns = rotation->keep_ns ?: UINT64_MAX,
		.max_bytes = rotation->keep_bytes
				     ?: rotation->keep_ns ? DEFAULT_FLIGHT_BYTES
							  : SIDEBAND_FLIGHT_BYTES,
		.rotation_state = &sink->rotation_state,
	};
	if ((!sink->is_flight_recorder && !check_output_is_free(sink->options->output, err)) ||
	    !preamble_make(&sink->preamble, layout, sink->options, err) ||
	    (sink->file_options.sync && !start_finalizer(sink, err)))
		return false;
	/* A live view may never dump, so it runs in a directory that it cannot write to. */
	if (!sink->options->slices.take && !open_data_file(sink, err))
		return false;
	/* A flight recorder opens the file only to check early that a dump can be written. */
	if (sink->is_flight_recorder)
		data_file_free(MOVE(sink->data_file));
	return true;
}

struct record_sink *sink_open(const struct record_options *options,
			      const struct record_layout *layout, int wake_fd,
			      struct reel_error *err)
{
	struct record_sink *sink = NEW(struct record_sink, err);

	if (!sink)
		return NULL;
	sink->options = options;
	sink->wake_fd = wake_fd;
	sink->removed_fd = -1;
	sink->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	sink->file_options = (struct data_file_options){
		.preamble = &sink->preamble,
		.level = options->io.level,
		.lists_build_ids = !options->sampling.no_build_ids,
		.notices = options->notices,
	};
	rotation_state_init(&sink->rotation_state, layout);
	slicer_init(&sink->slicer, &options->slices, &sink->file_options, layout);
	if (prepare(sink, layout, err))
		return sink;
	sink_free(sink);
	return NULL;
}

static void *close_removed(void *sink)
{
	close_fd(&((struct record_sink *)sink)->removed_fd);
	return NULL;
}

/* A file ends with the block that passes its limit. */
static uint64_t headroom_for(const struct record_sink *sink, uint64_t limit)
{
	return limit + sink->file_limit / 2;
}

bool sink_publish(struct record_sink *sink, struct reel_error *err)
{
	const struct record_options *options = sink->options;

	if (options->rotation.resumes &&
	    !finalizer_resume(sink->finalizer, headroom_for(sink, sink->file_limit),
			      &sink->unfinished_timestamps, err))
		return false;
	if (!sink->data_file || sink_is_stream(sink))
		return true;
	if (!back_up_output(options->output, sink->finalizer, &options->notices, &sink->removed_fd,
			    err))
		return false;
	/* Freeing a large file takes seconds, and the rings are already filling, so use a
	 * thread. */
	if (sink->removed_fd >= 0 &&
	    !(sink->has_remover =
		      thread_start(&sink->remover, "reel-remove", close_removed, sink, err)))
		close_removed(sink);
	return data_file_publish(sink->data_file, err);
}

void sink_free(struct record_sink *sink)
{
	if (!sink)
		return;
	if (sink->has_remover)
		pthread_join(sink->remover, NULL);
	close_removed(sink);
	finalizer_free(sink->finalizer);
	data_file_free(sink->data_file);
	slicer_free(&sink->slicer);
	flight_buffer_free(&sink->flight_buffer);
	rotation_state_free(&sink->rotation_state);
	preamble_free(&sink->preamble);
	free(sink);
}

bool sink_is_stream(const struct record_sink *sink)
{
	return !sink->finalizer && sink->data_file->output.is_stream;
}

bool sink_is_flight_recorder(const struct record_sink *sink)
{
	return sink->is_flight_recorder;
}

uint64_t sink_file_limit(const struct record_sink *sink)
{
	return sink->file_limit;
}

struct file_finalizer *sink_finalizer(const struct record_sink *sink)
{
	return sink->finalizer;
}

static bool prepare_dump(struct record_sink *sink, struct finalizer_job *job,
			 struct reel_error *err)
{
	rotation_state_synthesize(&sink->rotation_state, &job->state_sideband, &job->state_records);
	/* An overwrite ring's dump has only new records, so the flight buffer is cleared to
	 * match. */
	return flight_buffer_get_chunks(&sink->flight_buffer, &job->chunks, err) &&
	       (sink->options->rotation.keep_ns || flight_buffer_clear(&sink->flight_buffer, err));
}

/* A file has at least as much data as its opening takes. Otherwise a large opening would fill each
 * file at once, and pruning would leave nothing but openings. */
static uint64_t limit_of_current_file(const struct record_sink *sink)
{
	return sink->file_limit ? MAX(sink->file_limit, 2 * sink->data_file->opening_size) : 0;
}

static bool detach_data_file(struct record_sink *sink, struct finalizer_job *job,
			     struct reel_error *err)
{
	const struct record_options *options = sink->options;
	SCOPED_CLOSE int removed = -1;

	/* The next file will be like this one. */
	job->next_file_size = job->is_last ? 0 : limit_of_current_file(sink);
	job->headroom = job->is_last ? 0 : headroom_for(sink, job->next_file_size);
	sink->ended_files_bytes += container_size(sink->data_file->container);
	job->data_file = MOVE(sink->data_file);
	if (data_file_is_at(job->data_file, options->output))
		return (job->path =
				rename_unfinished(options->output, options->output, job->wall_ns,
						  &sink->unfinished_timestamps, err));
	/* Another file may have taken the output's name, and it must not be overwritten. */
	return job->is_last ||
	       back_up_output(options->output, true, &options->notices, &removed, err);
}

static bool end_file(struct record_sink *sink, struct finalizer_job flags, struct reel_error *err)
{
	struct finalizer_job *job = NEW(struct finalizer_job, err);

	if (!job)
		return false;
	*job = flags;
	job->wall_ns = clock_ns(CLOCK_REALTIME);
	if (sink->is_flight_recorder ? prepare_dump(sink, job, err)
				     : detach_data_file(sink, job, err))
		return finalizer_submit(sink->finalizer, job, err);
	finalizer_job_free(job);
	return false;
}

static void end_opening(struct record_sink *sink)
{
	uint64_t size = sink->data_file->opening_size = container_size(sink->data_file->container);

	if (limit_of_current_file(sink) == sink->file_limit || sink->has_warned_of_opening)
		return;
	sink->has_warned_of_opening = true;
	notify(&sink->options->notices, NOTICE_WARNING,
	       "each file opens with %s of metadata, threads and mappings, so files may grow to "
	       "twice that, and not only to %s; %sraise the size limit",
	       describe_size(size).text, describe_size(sink->file_limit).text,
	       sink->options->io.level ? "" : "add -z, or ");
}

/* The file gets its name only once it has its opening and the first chunk, if there is one. So a
 * disk that is still full is left as it was. */
static bool begin_file(struct record_sink *sink, const struct record_chunk *first,
		       struct reel_error *err)
{
	SCOPED_BUFFER sideband = { 0 };
	SCOPED_BUFFER records = { 0 };

	rotation_state_synthesize(&sink->rotation_state, &sideband, &records);
	if (open_data_file(sink, err) &&
	    data_file_write_state(sink->data_file, &sideband, &records, err)) {
		end_opening(sink);
		if ((!first || data_file_write(sink->data_file, first, err)) &&
		    data_file_publish(sink->data_file, err))
			return true;
	}
	data_file_free(MOVE(sink->data_file));
	return false;
}

static bool is_file_full(const struct record_sink *sink, const struct record_chunk *last)
{
	/* Sideband stays in one file with the samples that follow it in its round. */
	return sink->file_limit && (last->stats.samples || last->end) &&
	       last->end != ROUND_IS_LAST &&
	       container_size(sink->data_file->container) >= limit_of_current_file(sink);
}

/* Returns true if the failure is a full disk, which may pass. It then ends the current file, for
 * which there is always room. */
static bool wait_for_space(struct record_sink *sink, struct reel_error *err)
{
	if (!is_disk_full(err))
		return false;
	if (!sink->is_disk_full)
		notify(&sink->options->notices, NOTICE_WARNING,
		       "%s; free some space: until then, up to %s of events is held in memory",
		       err->message, describe_size(MAX_BACKLOG_BYTES).text);
	sink->is_disk_full = true;
	return !sink->data_file || end_file(sink, (struct finalizer_job){ 0 }, err);
}

/* Sets *is_written unless the disk is full. */
static bool write_to_series(struct record_sink *sink, const struct record_chunk *chunk,
			    bool *is_written, struct reel_error *err)
{
	bool is_initial_state = !sink->rotation_state.has_history && !chunk->stats.samples;

	*is_written = sink->data_file ? data_file_write(sink->data_file, chunk, err)
				      : begin_file(sink, chunk, err);
	if (!*is_written)
		return wait_for_space(sink, err);
	if (is_initial_state)
		end_opening(sink);
	if (!rotation_state_update(&sink->rotation_state, chunk, err))
		return false;
	if (chunk->end != ROUND_ENDS_FILE && !is_file_full(sink, chunk))
		return true;
	return end_file(sink,
			(struct finalizer_job){ .was_requested = chunk->end == ROUND_ENDS_FILE },
			err) &&
	       (begin_file(sink, NULL, err) || wait_for_space(sink, err));
}

static bool write_backlog(struct record_sink *sink, struct reel_error *err)
{
	struct flight_buffer *backlog = &sink->flight_buffer;

	for (bool is_written; backlog->oldest; flight_buffer_drop_oldest(backlog)) {
		if (!write_to_series(sink, &backlog->oldest->chunk, &is_written, err))
			return false;
		if (!is_written)
			return true;
	}
	if (sink->data_file) {
		sink->is_disk_full = false;
		notify(&sink->options->notices, NOTICE_INFO,
		       "the disk has space again, and the events that were held have been written");
	}
	return true;
}

/* `err` has the last failure to write. */
static bool fail_backlog(struct record_sink *sink, struct reel_error *err)
{
	uint64_t samples = 0;

	for (const struct flight_chunk *held = sink->flight_buffer.oldest; held; held = held->newer)
		samples += held->chunk.stats.samples;
	flight_buffer_free(&sink->flight_buffer);
	error_prefix(err, "%" PRIu64 " samples that waited for disk space are lost", samples);
	return false;
}

static bool rotate_chunk(struct record_sink *sink, const struct record_chunk *chunk,
			 struct reel_error *err)
{
	struct flight_buffer *backlog = &sink->flight_buffer;
	bool is_written = false;

	if (!sink->is_disk_full && !write_to_series(sink, chunk, &is_written, err))
		return false;
	if (is_written)
		return true;
	if (!flight_buffer_add(backlog, chunk, err))
		return false;
	bool is_overdue = backlog->bytes > MAX_BACKLOG_BYTES;

	if (chunk->end < ROUND_IS_DUE && !is_overdue)
		return true;
	return write_backlog(sink, err) &&
	       (backlog->bytes <= MAX_BACKLOG_BYTES || fail_backlog(sink, err));
}

static void warn_if_capped(struct record_sink *sink)
{
	if (!sink->flight_buffer.capped_ns || sink->has_warned_of_cap)
		return;
	sink->has_warned_of_cap = true;
	notify(&sink->options->notices, NOTICE_WARNING,
	       "the cap of %s holds only the last %.1f s of the %.1f s asked for; %s",
	       describe_size(sink->flight_buffer.max_bytes).text,
	       (double)sink->flight_buffer.capped_ns / NS_PER_SECOND,
	       (double)sink->flight_buffer.max_ns / NS_PER_SECOND,
	       sink->options->slices.take ? "take fewer samples (-F, -c)"
					  : "raise it with --keep-last TIME,SIZE");
}

static bool buffer_chunk(struct record_sink *sink, const struct record_chunk *chunk,
			 struct reel_error *err)
{
	bool keeps_last = sink->options->rotation.keep_ns;
	/* The chunks of an overwrite ring's dump arrive together, and must not evict each other. */
	bool may_trim = keeps_last || chunk->sideband.size;

	if (!flight_buffer_add(&sink->flight_buffer, chunk, err) ||
	    (may_trim && !flight_buffer_trim(&sink->flight_buffer, err)))
		return false;
	if (keeps_last)
		warn_if_capped(sink);
	return chunk->end != ROUND_ENDS_FILE ||
	       end_file(sink, (struct finalizer_job){ .was_requested = true }, err);
}

static void update_progress(struct record_sink *sink, const struct record_chunk *chunk,
			    bool is_at_max_size)
{
	records_for (record, chunk->sideband.data, chunk->sideband.size)
		sink->newest_sideband = MAX(sink->newest_sideband, sideband_time(&record));
	GUARD(&sink->lock);
	sink->progress.is_at_max_size = is_at_max_size;
	chunk_stats_add(&sink->progress.stats, &chunk->stats);
	sink->progress.bytes = sink->is_flight_recorder ? sink->flight_buffer.bytes
							: sink->progress.stats.packed_bytes +
								  sink->progress.stats.aux_bytes;
	if (chunk->end) {
		sink->progress.settled_time = sink->previous_round_sideband;
		sink->previous_round_sideband = sink->newest_sideband;
	}
}

static bool has_reached_max_size(const struct record_sink *sink)
{
	uint64_t current = sink->data_file ? container_size(sink->data_file->container) : 0;

	return sink->options->max_size &&
	       sink->ended_files_bytes + current >= sink->options->max_size;
}

bool sink_write(struct record_sink *sink, const struct record_chunk *chunk, struct reel_error *err)
{
	/* The recording ended at that size, although the rings have filled further since. */
	if (sink->progress.is_at_max_size)
		return true;
	if (!(sink->is_flight_recorder ? buffer_chunk(sink, chunk, err)
	      : sink->rotates	       ? rotate_chunk(sink, chunk, err)
				       : data_file_write(sink->data_file, chunk, err)))
		return false;
	if (sink->options->slices.take && !slicer_write(&sink->slicer, chunk, err))
		return false;
	update_progress(sink, chunk, has_reached_max_size(sink));
	if (sink->progress.is_at_max_size)
		eventfd_write(sink->wake_fd, 1);
	return true;
}

struct sink_progress sink_progress(struct record_sink *sink)
{
	GUARD(&sink->lock);
	return sink->progress;
}

static bool finish_series(struct record_sink *sink, struct reel_error *err)
{
	struct series_totals in_files;
	struct reel_error later;
	bool ok = !sink->is_disk_full || (write_backlog(sink, err) &&
					  (!sink->flight_buffer.oldest || fail_backlog(sink, err)));

	if ((sink->is_flight_recorder && !sink->options->slices.take) || sink->data_file)
		ok = end_file(sink, (struct finalizer_job){ .is_last = true }, ok ? err : &later) &&
		     ok;
	ok = finalizer_drain(sink->finalizer, &in_files, ok ? err : &later) && ok;
	/* All loss is reported, including loss outside the dumps' time spans. */
	in_files.stats.lost = sink->progress.stats.lost;
	sink->progress.stats = in_files.stats;
	sink->progress.bytes = in_files.bytes;
	sink->progress.failed_files = in_files.failed_files;
	return ok;
}

bool sink_finish(struct record_sink *sink, const uint64_t *lost, struct reel_error *err)
{
	if (sink->finalizer)
		return finish_series(sink, err);
	bool ok = data_file_finish(sink->data_file, lost, err);

	sink->progress.stats.samples = sink->data_file->stats.samples;
	sink->progress.bytes = container_size(sink->data_file->container);
	return ok;
}
