#include "capture/sink/finalizer.h"

#include <fcntl.h>
#include <libgen.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/lock.h"
#include "base/pipeline.h"
#include "capture/sink/file_names.h"

/* The number of files that may queue for fsync before recording blocks. With a size cap, only one
 * may. */
enum { MAX_QUEUED = 16 };

struct retained_file {
	char *path;
	struct stat status;
};

struct file_finalizer {
	struct finalizer_options options;
	struct pipeline *pipeline;
	struct name_timestamps timestamps;
	/* Oldest first. It is filled only if there is a cap to prune to. */
	ARRAY(struct retained_file) kept;
	uint64_t kept_bytes, written_bytes;
	struct chunk_stats written;

	pthread_mutex_t lock;
	ARRAY(struct finished_file) finished;
};

static void remove_oldest(struct file_finalizer *finalizer)
{
	struct retained_file oldest = finalizer->kept.items[0];
	struct stat now;

	/* The --on-switch command may have moved the file, and another file may have its name by
	 * now. */
	if (lstat(oldest.path, &now) == 0 && same_inode(&now, &oldest.status) &&
	    now.st_size == oldest.status.st_size && unlink(oldest.path) != 0)
		notify(&finalizer->options.record->notices, NOTICE_WARNING, "cannot remove %s: %m",
		       oldest.path);
	finalizer->kept_bytes -= oldest.status.st_size;
	free(oldest.path);
	memmove(finalizer->kept.items, finalizer->kept.items + 1,
		--finalizer->kept.count * sizeof oldest);
}

/* Removes the oldest files until the caps are met. The newest file is always kept. */
static void prune(struct file_finalizer *finalizer, uint64_t bytes_to_come)
{
	const struct rotation_options *caps = &finalizer->options.record->rotation;

	while (finalizer->kept.count > 1 &&
	       (finalizer->kept.count > (caps->max_files ?: SIZE_MAX) ||
		finalizer->kept_bytes + bytes_to_come > (caps->max_bytes ?: UINT64_MAX)))
		remove_oldest(finalizer);
}

static uint64_t headroom_after(const struct file_finalizer *finalizer,
			       const struct finalizer_job *job)
{
	return job->is_last ? 0 : finalizer->options.headroom;
}

static bool keep_and_prune(struct file_finalizer *finalizer, const struct finalizer_job *job,
			   struct reel_error *err)
{
	const struct rotation_options *caps = &finalizer->options.record->rotation;

	/* A file cut short by a write error must not cause a complete one to be pruned. */
	if ((!caps->max_files && !caps->max_bytes) || job->data_file->has_failed)
		return true;
	struct retained_file file = { .path = strdup(job->path) };

	fstat(job->data_file->fd, &file.status);
	if (!file.path || !array_push(&finalizer->kept, file)) {
		free(file.path);
		return fail_no_memory(err);
	}
	finalizer->kept_bytes += file.status.st_size;
	prune(finalizer, headroom_after(finalizer, job));
	return true;
}

static bool write_dump(struct file_finalizer *finalizer, struct finalizer_job *job,
		       struct reel_error *err)
{
	if (!(job->path = name_unfinished(finalizer->options.record->output, err)) ||
	    !(job->data_file = data_file_open(finalizer->options.file_options, job->path, err)))
		return false;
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
		return queue_finished(finalizer, job, err);
	}
	if (!(name = rename_finished(job->path, record->output, job->wall_ns,
				     &finalizer->timestamps, err)))
		return false;
	free(job->path);
	job->path = name;
	sync_dir_of(name);
	chunk_stats_add(&finalizer->written, &job->data_file->stats);
	finalizer->written_bytes += container_size(job->data_file->container);
	return keep_and_prune(finalizer, job, err) && queue_finished(finalizer, job, err);
}

static uint64_t size_of_job(const struct finalizer_job *job)
{
	uint64_t size = job->data_file ? container_size(job->data_file->container) : 0;

	array_for (entry, &job->chunks)
		size += record_chunk_bytes(&(*entry)->chunk).size;
	return size;
}

static bool finish_file(void *context, void *job_pointer, struct reel_error *err)
{
	struct finalizer_job *job = job_pointer;

	/* Prune first, because the next file keeps growing while this one is synced. */
	prune(context, size_of_job(job) + headroom_after(context, job));
	bool is_written = job->data_file || write_dump(context, job, err);
	struct reel_error later;

	/* A dump that was cut short by a full disk is still sealed. */
	return job->data_file && seal_and_rename(context, job, is_written ? err : &later) &&
	       is_written;
}

void finalizer_job_free(struct finalizer_job *job)
{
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
	*finalizer =
		(struct file_finalizer){ .options = *options, .lock = PTHREAD_MUTEX_INITIALIZER };
	finalizer->pipeline = pipeline_start(&stages, err);
	return finalizer->pipeline ? MOVE(finalizer) : NULL;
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

bool finalizer_drain(struct file_finalizer *finalizer, struct chunk_stats *stats, uint64_t *bytes,
		     struct reel_error *err)
{
	bool ok = pipeline_drain(finalizer->pipeline, err);

	*stats = finalizer->written;
	*bytes = finalizer->written_bytes;
	return ok;
}

void finalizer_free(struct file_finalizer *finalizer)
{
	if (!finalizer)
		return;
	pipeline_free(finalizer->pipeline);
	array_for (file, &finalizer->kept)
		free(file->path);
	array_for (file, &finalizer->finished)
		free(file->path);
	array_free(&finalizer->kept);
	array_free(&finalizer->finished);
	free(finalizer);
}
