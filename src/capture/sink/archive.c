#include "capture/sink/archive.h"

#include <fcntl.h>
#include <libgen.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/lock.h"
#include "base/pipeline.h"
#include "capture/sink/names.h"

/* Files that may wait for the disk before recording does. A size cap leaves room for only one. */
enum { MAX_WAITING = 16 };

struct own_file {
	char *path;
	struct stat status;
};

struct archive {
	struct archive_options options;
	struct pipeline *pipeline;
	struct stamps stamps;
	ARRAY(struct own_file) kept; /* oldest first; filled only if there is a cap to prune to */
	uint64_t kept_bytes, written_bytes;
	struct tally written;

	pthread_mutex_t lock;
	ARRAY(struct finished_file) finished;
};

static void remove_oldest(struct archive *archive)
{
	struct own_file oldest = archive->kept.items[0];
	struct stat now;

	/* The hook may have moved it away, and something else may have its name by now. */
	if (lstat(oldest.path, &now) == 0 && same_inode(&now, &oldest.status) &&
	    now.st_size == oldest.status.st_size && unlink(oldest.path) != 0)
		notify(&archive->options.record->notices, NOTICE_WARNING, "cannot remove %s: %m",
		       oldest.path);
	archive->kept_bytes -= oldest.status.st_size;
	free(oldest.path);
	memmove(archive->kept.items, archive->kept.items + 1,
		--archive->kept.count * sizeof oldest);
}

/* The newest file always stays. */
static void prune(struct archive *archive, uint64_t bytes_to_come)
{
	const struct rotation_options *caps = &archive->options.record->rotation;

	while (archive->kept.count > 1 &&
	       (archive->kept.count > (caps->max_files ?: SIZE_MAX) ||
		archive->kept_bytes + bytes_to_come > (caps->max_bytes ?: UINT64_MAX)))
		remove_oldest(archive);
}

static uint64_t headroom_after(const struct archive *archive, const struct archive_job *job)
{
	return job->is_last ? 0 : archive->options.headroom;
}

static bool keep_and_prune(struct archive *archive, const struct archive_job *job,
			   struct reel_error *err)
{
	const struct rotation_options *caps = &archive->options.record->rotation;

	/* What a failed write left of a file is not worth a whole one. */
	if ((!caps->max_files && !caps->max_bytes) || job->tape->has_failed)
		return true;
	struct own_file file = { .path = strdup(job->path) };

	fstat(job->tape->fd, &file.status);
	if (!file.path || !array_push(&archive->kept, file)) {
		free(file.path);
		return fail_no_memory(err);
	}
	archive->kept_bytes += file.status.st_size;
	prune(archive, headroom_after(archive, job));
	return true;
}

static bool write_dump(struct archive *archive, struct archive_job *job, struct reel_error *err)
{
	if (!(job->path = name_unfinished(archive->options.record->output, err)) ||
	    !(job->tape = tape_open(archive->options.tape, job->path, err)))
		return false;
	if (!tape_publish(job->tape, err)) {
		tape_free(MOVE(job->tape));
		return false;
	}
	if (!tape_write_state(job->tape, &job->state_sideband, &job->state_records, err))
		return false;
	array_for (held, &job->parcels)
		if (!tape_write(job->tape, &(*held)->parcel, err))
			return false;
	return true;
}

/* A rename lasts through a power cut only once its folder is synced. */
static void sync_dir_of(const char *path)
{
	SCOPED_FREE char *copy = strdup(path);
	SCOPED_CLOSE int directory =
		copy ? open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

	if (directory >= 0)
		fsync(directory);
}

static bool announce(struct archive *archive, struct archive_job *job, struct reel_error *err)
{
	GUARD(&archive->lock);
	bool ok = array_push(&archive->finished,
			     (struct finished_file){ job->path, job->was_requested });
	if (ok)
		job->path = NULL;
	return ok || fail_no_memory(err);
}

static bool seal_and_name(struct archive *archive, struct archive_job *job, struct reel_error *err)
{
	const struct record_options *record = archive->options.record;
	char *name;

	if (!tape_finish(job->tape, NULL, err))
		return false;
	if (!job->path || !tape_is_at(job->tape, job->path)) {
		notify(&record->notices, NOTICE_WARNING,
		       "%s was moved or removed while it was being written, so the series has a "
		       "gap",
		       job->path ?: record->output);
		free(MOVE(job->path));
		return announce(archive, job, err);
	}
	if (!(name = rename_finished(job->path, record->output, job->wall_ns, &archive->stamps,
				     err)))
		return false;
	free(job->path);
	job->path = name;
	sync_dir_of(name);
	tally_add(&archive->written, &job->tape->tally);
	archive->written_bytes += container_size(job->tape->container);
	return keep_and_prune(archive, job, err) && announce(archive, job, err);
}

static uint64_t size_of_job(const struct archive_job *job)
{
	uint64_t size = job->tape ? container_size(job->tape->container) : 0;

	array_for (held, &job->parcels)
		size += parcel_bytes(&(*held)->parcel).size;
	return size;
}

static bool finish_file(void *context, void *job_pointer, struct reel_error *err)
{
	struct archive_job *job = job_pointer;

	/* Syncing takes a while, and the next file grows meanwhile. */
	prune(context, size_of_job(job) + headroom_after(context, job));
	bool is_written = job->tape || write_dump(context, job, err);
	struct reel_error later;

	/* A dump that met a full disk is still worth sealing. */
	return job->tape && seal_and_name(context, job, is_written ? err : &later) && is_written;
}

void archive_job_free(struct archive_job *job)
{
	tape_free(job->tape);
	free(job->path);
	buffer_free(&job->state_sideband);
	buffer_free(&job->state_records);
	held_list_release(&job->parcels);
	free(job);
}

static void release_job(void *context, void *job)
{
	archive_job_free(job);
	eventfd_write(((struct archive *)context)->options.wake_fd, 1);
}

struct archive *archive_start(const struct archive_options *options, struct reel_error *err)
{
	SCOPED_FREE struct archive *archive = NEW(struct archive, err);
	struct pipeline_options stages = {
		.workers = 1,
		.depth = options->record->rotation.max_bytes ? 1 : MAX_WAITING,
		.context = archive,
		.deliver = finish_file,
		.release = release_job,
	};

	if (!archive)
		return NULL;
	*archive = (struct archive){ .options = *options, .lock = PTHREAD_MUTEX_INITIALIZER };
	archive->pipeline = pipeline_start(&stages, err);
	return archive->pipeline ? MOVE(archive) : NULL;
}

bool archive_submit(struct archive *archive, struct archive_job *job, struct reel_error *err)
{
	return pipeline_submit(archive->pipeline, job, err);
}

bool archive_take_finished(struct archive *archive, struct finished_file *file)
{
	GUARD(&archive->lock);
	if (!archive->finished.count)
		return false;
	*file = archive->finished.items[0];
	memmove(archive->finished.items, archive->finished.items + 1,
		--archive->finished.count * sizeof *file);
	return true;
}

bool archive_check(struct archive *archive, struct reel_error *err)
{
	return pipeline_check(archive->pipeline, err);
}

bool archive_drain(struct archive *archive, struct tally *tally, uint64_t *bytes,
		   struct reel_error *err)
{
	bool ok = pipeline_drain(archive->pipeline, err);

	*tally = archive->written;
	*bytes = archive->written_bytes;
	return ok;
}

void archive_free(struct archive *archive)
{
	if (!archive)
		return;
	pipeline_free(archive->pipeline);
	array_for (file, &archive->kept)
		free(file->path);
	array_for (file, &archive->finished)
		free(file->path);
	array_free(&archive->kept);
	array_free(&archive->finished);
	free(archive);
}
