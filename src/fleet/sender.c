#include "fleet/sender.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/system.h"
#include "fleet/summarize.h"

#define FIRST_BACKOFF (250 * NS_PER_MS)
#define MAX_BACKOFF (60 * NS_PER_SECOND)
/* Compressed. A batch is in memory, at many times this size. */
#define MAX_BATCH_SIZE (4 * MIB)

enum { MAX_BATCH = 128 };

struct send_batch {
	size_t count;
	uint64_t size;
	const struct summary_file *files[MAX_BATCH];
	int locks[MAX_BATCH];
	struct profile *summaries;
};

static void batch_clear(struct send_batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		profile_free(&batch->summaries[i]);
		close(batch->locks[i]);
	}
	batch->count = batch->size = 0;
}

static void send_batch_free(struct send_batch *batch)
{
	batch_clear(batch);
	free(batch->summaries);
}

static void note_success(struct sender *sender)
{
	if (sender->status != SEND_DONE)
		notify(&sender->notices, NOTICE_INFO, "the server takes summaries again");
	sender->status = SEND_DONE;
	sender->backoff = 0;
}

static void note_failure(struct sender *sender, enum send_status status,
			 const struct reel_error *failure)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (sender->status == SEND_DONE)
		sender->failing_since = now;
	sender->status = status;
	sender->failure = *failure;
	sender->backoff = MIN(sender->backoff * 2 ?: FIRST_BACKOFF, MAX_BACKOFF);
	/* With jitter, so that a fleet does not return to a restarted server all at once. */
	sender->retry_time = now + sender->backoff / 2 + hash_u64(now) % (sender->backoff / 2);
}

static bool drop(struct sender *sender, const struct summary_file *file,
		 const struct reel_error *cause, struct reel_error *err)
{
	notify(&sender->notices, NOTICE_WARNING, "dropped %s: %s%s%s", strrchr(file->path, '/') + 1,
	       cause->message, cause->advice[0] ? "; " : "", cause->advice);
	sender->rejected++;
	return summary_file_remove(file, err);
}

/* Skips a summary that another push is sending, or has sent. */
static bool batch_add(struct sender *sender, struct send_batch *batch,
		      const struct summary_file *file, struct reel_error *err)
{
	SCOPED_CLOSE int fd = open_regular(AT_FDCWD, file->path, O_NOFOLLOW);
	struct profile *summary = &batch->summaries[batch->count];
	struct reel_error cause;
	struct stat status;

	if (fd < 0)
		return errno == ENOENT || fail_errno(err, "cannot open %s", file->path);
	if ((flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
	    fstat(fd, &status) != 0 || !status.st_nlink)
		return true;
	if (!summary_import(file->path, summary, &sender->notices, &cause)) {
		profile_free(summary);
		if (cause.status == REEL_CORRUPT)
			return drop(sender, file, &cause, err);
		*err = cause;
		return cause.errnum == ENOENT;
	}
	summary->origin.id = file->name.id;
	batch->size += file->size;
	batch->files[batch->count] = file;
	batch->locks[batch->count++] = move_fd(&fd);
	return true;
}

/* A batch that is rejected is halved, until the summary at fault is alone. */
static bool send_range(struct sender *sender, const struct send_batch *batch, size_t first,
		       size_t count, struct reel_error *err)
{
	struct destination *destination = sender->destination;
	struct reel_error failure;
	enum send_status status =
		destination->send(destination, batch->summaries + first, count, &failure);

	if (status == SEND_RETRY || status == SEND_BLOCKED) {
		note_failure(sender, status, &failure);
		return true;
	}
	note_success(sender);
	if (status == SEND_REJECTED && count == 1)
		return drop(sender, batch->files[first], &failure, err);
	if (status == SEND_REJECTED)
		return send_range(sender, batch, first, count / 2, err) &&
		       (sender->status != SEND_DONE ||
			send_range(sender, batch, first + count / 2, count - count / 2, err));
	sender->sent += count;
	for (size_t i = first; i < first + count; i++)
		if (!summary_file_remove(batch->files[i], err))
			return false;
	return true;
}

static bool prepare(struct sender *sender)
{
	struct destination *destination = sender->destination;
	struct reel_error failure;

	if (sender->is_prepared || !destination->prepare)
		return true;
	enum send_status status = destination->prepare(destination, &failure);

	if (!(sender->is_prepared = status == SEND_DONE))
		note_failure(sender, status == SEND_RETRY ? status : SEND_BLOCKED, &failure);
	return sender->is_prepared;
}

bool sender_drain(struct sender *sender, struct reel_error *err)
{
	size_t max_count = MIN(sender->destination->max_batch, MAX_BATCH);
	SCOPED(send_batch_free) struct send_batch batch = { 0 };
	SCOPED_SUMMARY_LIST list = { 0 };

	if ((sender->status != SEND_DONE && clock_ns(CLOCK_MONOTONIC) < sender->retry_time) ||
	    !prepare(sender))
		return true;
	if (!summary_dir_list(sender->spool, &list, err) ||
	    !(batch.summaries = allocate(max_count, sizeof *batch.summaries, err)))
		return false;
	for (size_t i = 0; i < list.files.count; batch_clear(&batch)) {
		while (i < list.files.count && batch.count < max_count &&
		       batch.size < MAX_BATCH_SIZE)
			if (!batch_add(sender, &batch, &list.files.items[i++], err))
				return false;
		if (batch.count && !send_range(sender, &batch, 0, batch.count, err))
			return false;
		if (batch.count && sender->status != SEND_DONE) {
			/* The server may have lost its tables meanwhile. */
			sender->is_prepared = false;
			return true;
		}
	}
	note_success(sender);
	return true;
}
