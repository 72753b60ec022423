#include "capture/sink/finalizer.h"

#include <fcntl.h>
#include <libgen.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/lock.h"
#include "base/pipeline.h"
#include "base/units.h"
#include "capture/sink/series.h"

/* The number of files that may queue for fsync before recording blocks. With a size cap, only one
 * may. */
enum { MAX_QUEUED = 16 };

struct file_finalizer {
	struct finalizer_options options;
	struct pipeline *pipeline;
	struct name_timestamps timestamps;
	struct file_series series; /* new files are added only if there is a cap to prune to */
	bool has_warned_of_cap;
	struct series_totals totals;
	/* A dump of overwrite rings that failed. Its records are nowhere else, so it is retried. */
	struct finalizer_job *unwritten;

	pthread_mutex_t lock;
	ARRAY(struct finished_file) finished;
};

static void warn_if_over_cap(struct file_finalizer *finalizer, uint64_t newest, uint64_t next)
{
	const struct record_options *record = finalizer->options.record;

	if (newest + next <= (record->rotation.max_bytes ?: UINT64_MAX) ||
	    finalizer->has_warned_of_cap)
		return;
	finalizer->has_warned_of_cap = true;
	notify(&record->notices, NOTICE_WARNING,
	       "--switch-max-size %s cannot be met: the newest file is always kept, and %s %s; "
	       "raise it",
	       describe_size(record->rotation.max_bytes).text,
	       next ? "with the one in progress it takes" : "it takes",
	       describe_size(newest + next).text);
}

static bool keep_and_prune(struct file_finalizer *finalizer, const struct finalizer_job *job,
			   struct reel_error *err)
{
	const struct rotation_options *caps = &finalizer->options.record->rotation;

	if (!caps->max_files && !caps->max_bytes)
		return true;
	struct stat status = { 0 };

	fstat(job->data_file->fd, &status);
	if (!series_add(&finalizer->series, job->path, &status, job->data_file->has_failed, err))
		return false;
	series_prune(&finalizer->series, job->headroom);
	warn_if_over_cap(finalizer, status.st_size, job->next_file_size);
	return true;
}

static bool write_dump(struct file_finalizer *finalizer, struct finalizer_job *job,
		       struct reel_error *err)
{
	if (!(job->path = name_unfinished(finalizer->options.record->output, finalizer->timestamps,
					  err)) ||
	    !(job->data_file = data_file_open(finalizer->options.file_options, job->path, err)))
		return false;
	flock(job->data_file->fd, LOCK_EX | LOCK_NB);
	if (!data_file_publish(job->data_file, err)) {
		data_file_free(MOVE(job->data_file));
		return false;
	}
	if (!data_file_write_state(job->data_file, &job->state_sideband, &job->state_records, err))
		return false;
	array_for (entry, &job->chunks)
		if (!data_file_write(job->data_file, &(*entry)->chunk, err))
			return false;
	return true;
}

/* A rename survives a power failure only once its directory is synced. */
static void sync_dir_of(const char *path)
{
	SCOPED_FREE char *copy = strdup(path);
	SCOPED_CLOSE int directory =
		copy ? open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

	if (directory >= 0)
		fsync(directory);
}

static bool queue_finished(struct file_finalizer *finalizer, struct finalizer_job *job,
			   struct reel_error *err)
{
	GUARD(&finalizer->lock);
	bool ok = array_push(
		&finalizer->finished,
		(struct finished_file){ .path = job->path, .was_requested = job->was_requested });
	if (ok)
		job->path = NULL;
	return ok || fail_no_memory(err);
}

static bool seal_and_rename(struct file_finalizer *finalizer, struct finalizer_job *job,
			    struct reel_error *err)
{
	const struct record_options *record = finalizer->options.record;
	char *name;

	if (!data_file_finish(job->data_file, NULL, err))
		return false;
	if (!job->path || !data_file_is_at(job->data_file, job->path)) {
		notify(&record->notices, NOTICE_WARNING,
		       "%s was moved or removed while it was being written, so the series has a "
		       "gap",
		       job->path ?: record->output);
		free(MOVE(job->path));
		return true;
	}
	if (!(name = rename_finished(job->path, record->output, job->wall_ns,
				     &finalizer->timestamps, err)))
		return false;
	free(job->path);
	job->path = name;
	sync_dir_of(name);
	chunk_stats_add(&finalizer->totals.stats, &job->data_file->stats);
	finalizer->totals.bytes += container_size(job->data_file->container);
	return keep_and_prune(finalizer, job, err);
}

static uint64_t size_of_job(const struct finalizer_job *job)
{
	uint64_t size = job->data_file ? container_size(job->data_file->container) : 0;

	array_for (entry, &job->chunks)
		size += record_chunk_bytes(&(*entry)->chunk).size;
	return size;
}

/* Leaves job->path set only if the file has got its final name. */
static bool write_and_seal(struct file_finalizer *finalizer, struct finalizer_job *job,
			   struct reel_error *err)
{
	struct reel_error later;

	/* Prune first, because the next file keeps growing while this one is synced. */
	series_prune(&finalizer->series, size_of_job(job) + job->headroom);
	bool is_written = job->data_file || write_dump(finalizer, job, err);

	/* A dump that was cut short is still sealed, unless there is nothing in it. */
	if (!is_written && job->data_file && !job->data_file->stats.samples) {
		unlink(job->path);
		data_file_free(MOVE(job->data_file));
	}
	if (job->data_file && seal_and_rename(finalizer, job, is_written ? err : &later))
		return is_written;
	free(MOVE(job->path));
	return false;
}

static void report_failure(struct file_finalizer *finalizer, const struct finalizer_job *job,
			   bool is_dump, const struct reel_error *err)
{
	finalizer->totals.failed_files++;
	notify(&finalizer->options.record->notices, NOTICE_WARNING,
	       "%s: %s; %s. Recording continues",
	       !is_dump	   ? "a file stays unfinished"
	       : job->path ? "the dump is incomplete"
			   : "the dump failed",
	       err->message, err->advice);
}

static void keep_for_retry(struct file_finalizer *finalizer, struct finalizer_job *job)
{
	struct finalizer_job *copy = malloc(sizeof *copy);

	if (!copy)
		return;
	*copy = (struct finalizer_job){ .state_sideband = job->state_sideband,
					.state_records = job->state_records,
					.chunks = job->chunks,
					.wall_ns = job->wall_ns };
	job->state_sideband = job->state_records = (struct buffer){ 0 };
	job->chunks = (flight_chunk_list){ 0 };
	finalizer->unwritten = copy;
}

static bool retry_dump(struct file_finalizer *finalizer, struct reel_error *err)
{
	struct finalizer_job *job = MOVE(finalizer->unwritten);
	struct reel_error failure;

	if (!write_and_seal(finalizer, job, &failure))
		notify(&finalizer->options.record->notices, NOTICE_WARNING,
		       "the dump that failed earlier failed again, and is lost: %s",
		       failure.message);
	bool ok = queue_finished(finalizer, job, err);

	finalizer_job_free(job);
	return ok;
}

/* This prunes at once, because a recorder that keeps crashing may never finish a file. */
static bool resume_series(struct file_finalizer *finalizer, struct finalizer_job *job,
			  struct reel_error *err)
{
	series_prune(&finalizer->series, job->headroom);
	array_for (file, &finalizer->series.files) {
		if (!file->name.is_unfinished || !series_recover(&finalizer->series, file))
			continue;
		sync_dir_of(file->path);
		if (!(job->path = strdup(file->path)))
			return fail_no_memory(err);
		if (!queue_finished(finalizer, job, err))
			return false;
	}
	series_prune(&finalizer->series, job->headroom);
	return true;
}

/* A dump that fails, or a disk that is full for a while, must not end the recording. */
static bool finish_file(void *context, void *job_pointer, struct reel_error *err)
{
	struct file_finalizer *finalizer = context;
	struct finalizer_job *job = job_pointer;
	bool is_dump = !job->data_file;
	struct reel_error later;

	if (job->resumes)
		return resume_series(finalizer, job, err);
	if (finalizer->unwritten && !retry_dump(finalizer, err))
		return false;
	if (write_and_seal(finalizer, job, err))
		return queue_finished(finalizer, job, err);
	if (job->is_last || !(is_dump || is_disk_full(err))) {
		queue_finished(finalizer, job, &later);
		return false;
	}
	report_failure(finalizer, job, is_dump, err);
	if (is_dump && !finalizer->options.record->rotation.keep_ns)
		keep_for_retry(finalizer, job);
	return queue_finished(finalizer, job, err);
}

void finalizer_job_free(struct finalizer_job *job)
{
	if (!job)
		return;
	data_file_free(job->data_file);
	free(job->path);
	buffer_free(&job->state_sideband);
	buffer_free(&job->state_records);
	flight_chunk_list_put(&job->chunks);
	free(job);
}

static void release_job(void *context, void *job)
{
	finalizer_job_free(job);
	eventfd_write(((struct file_finalizer *)context)->options.wake_fd, 1);
}

struct file_finalizer *finalizer_start(const struct finalizer_options *options,
				       struct reel_error *err)
{
	SCOPED_FREE struct file_finalizer *finalizer = NEW(struct file_finalizer, err);
	struct pipeline_options stages = {
		.workers = 1,
		.depth = options->record->rotation.max_bytes ? 1 : MAX_QUEUED,
		.context = finalizer,
		.deliver = finish_file,
		.release = release_job,
	};

	if (!finalizer)
		return NULL;
	*finalizer = (struct file_finalizer){ .options = *options,
					      .series.record = options->record,
					      .lock = PTHREAD_MUTEX_INITIALIZER };
	finalizer->pipeline = pipeline_start(&stages, err);
	return finalizer->pipeline ? MOVE(finalizer) : NULL;
}

bool finalizer_resume(struct file_finalizer *finalizer, uint64_t headroom,
		      struct name_timestamps *timestamps, struct reel_error *err)
{
	if (!series_add_earlier(&finalizer->series, &finalizer->timestamps, err))
		return false;
	struct finalizer_job *job = NEW(struct finalizer_job, err);

	if (!job)
		return false;
	*job = (struct finalizer_job){ .headroom = headroom, .resumes = true };
	*timestamps = finalizer->timestamps;
	return finalizer_submit(finalizer, job, err);
}

bool finalizer_submit(struct file_finalizer *finalizer, struct finalizer_job *job,
		      struct reel_error *err)
{
	return pipeline_submit(finalizer->pipeline, job, err);
}

bool finalizer_take_finished(struct file_finalizer *finalizer, struct finished_file *file)
{
	GUARD(&finalizer->lock);
	if (!finalizer->finished.count)
		return false;
	*file = finalizer->finished.items[0];
	memmove(finalizer->finished.items, finalizer->finished.items + 1,
		--finalizer->finished.count * sizeof *file);
	return true;
}

bool finalizer_check(struct file_finalizer *finalizer, struct reel_error *err)
{
	return pipeline_check(finalizer->pipeline, err);
}

bool finalizer_drain(struct file_finalizer *finalizer, struct series_totals *totals,
		     struct reel_error *err)
{
	bool ok = pipeline_drain(finalizer->pipeline, err);

	*totals = finalizer->totals;
	return ok;
}

void finalizer_free(struct file_finalizer *finalizer)
{
	if (!finalizer)
		return;
	pipeline_free(finalizer->pipeline);
	finalizer_job_free(finalizer->unwritten);
	series_free(&finalizer->series);
	array_for (file, &finalizer->finished)
		free(file->path);
	array_free(&finalizer->finished);
	free(finalizer);
}
