#include "fleet/push.h"

#include <inttypes.h>
#include <malloc.h>

#include "analysis/inputs.h"
#include "base/dir_walk.h"
#include "base/file.h"
#include "base/system.h"
#include "fleet/summarize.h"
#include "fleet/watch.h"
#include "stream/read/location.h"

/* Followed directories are scanned at least this often, and after a change. They rest a multiple of
 * the time that a scan's listing took, so that a large directory costs a bounded share of a CPU. */
#define SCAN_INTERVAL (5 * NS_PER_SECOND)
#define MIN_REST (50 * NS_PER_MS)
enum { RESTS_PER_SCAN = 20, INTERVALS_PER_SCAN = 1000 };
/* A summary that could not be written is not made again at once. */
#define MAX_WRITE_BACKOFF (30 * NS_PER_SECOND)
/* Rotated files overlap by less. */
#define MAX_OVERLAP (500 * NS_PER_MS)

struct push {
	struct push_options options;
	atomic_bool is_stopped;
	struct dir_watch watch;
	struct summarizer summarizer;
	struct outbox outbox;
	struct push_totals totals;
	struct input_info previous; /* the recording that was pushed last */

	/* The files that need no second look, by a hash of their path, size and mtime. Each scan
	 * keeps those that it meets, so these are as large as the directories. */
	struct map settled, settled_before;
	uint64_t working_time; /* of this scan: spent on files, not on listing them */
};

static const struct notices *notices_of(const struct push *push)
{
	return &push->options.analysis.notices;
}

static void note_failed_input(struct push *push, const struct reel_error *cause)
{
	push->totals.failed++;
	push->options.input_failed(cause);
}

static void warn_of_overlap(struct push *push, const struct candidate *candidate)
{
	const struct input_info *a = &push->previous, *b = &candidate->info;

	if (a->has_span && b->has_span && runs_agree(&a->run, &b->run) &&
	    MIN(a->span.last, b->span.last) > MAX(a->span.first, b->span.first) + MAX_OVERLAP)
		notify(notices_of(push), NOTICE_WARNING,
		       "%.300s overlaps the recording before it, and their summaries both count "
		       "what they share; push only one of such dumps",
		       candidate->path);
	push->previous = *b;
}

static bool put_summary(struct push *push, const struct candidate *candidate,
			const struct profile *summary, struct reel_error *err)
{
	if (!summary->rows.count) {
		push->totals.empty++;
		return true;
	}
	if (summary_name_of(summary).last < retention_cutoff(push->outbox.retention)) {
		push->totals.expired++;
		return ledger_add(&push->outbox.ledger, summary->origin.id, err);
	}
	warn_of_overlap(push, candidate);
	if (!outbox_put(&push->outbox, summary, 0, err))
		return false;
	notify(notices_of(push), NOTICE_DETAIL, "%.300s: %" PRIu64 " samples, id %016" PRIx64,
	       candidate->path, summary->total.samples, summary->origin.id);
	push->totals.pushed++;
	push->totals.samples += summary->total.samples;
	return true;
}

/* In a directory, it is normal for a file to be unfinished, to be something else, or to be gone. */
static void note_refusal(struct push *push, const struct candidate *candidate, bool is_named,
			 const struct reel_error *cause)
{
	if (is_named || (candidate->kind != CANDIDATE_UNFINISHED &&
			 candidate->kind != CANDIDATE_OTHER && cause->errnum != ENOENT))
		note_failed_input(push, cause);
	else
		push->totals.unfinished += candidate->kind == CANDIDATE_UNFINISHED;
}

/* Fails only if the outbox does, or if the push is stopped. */
static bool push_file(struct push *push, const char *path, bool is_named, struct reel_error *err)
{
	SCOPED_PROFILE summary = { 0 };
	struct candidate candidate;
	struct reel_error cause;
	bool ok = candidate_probe(&candidate, path, &cause);

	/* Nothing shows whether one of perf's streams is still growing. */
	if (ok && candidate.kind == CANDIDATE_STREAM && !is_named)
		candidate.kind = CANDIDATE_UNFINISHED;
	if (ok && !ledger_has(&push->outbox.ledger, candidate.id))
		ok = summarize(&push->summarizer, &candidate, &summary, &cause);
	if (push->is_stopped)
		return fail_errnum(err, ECANCELED, "stopped before all was pushed");
	if (!ok)
		note_refusal(push, &candidate, is_named, &cause);
	if (ok && ledger_has(&push->outbox.ledger, summary.origin.id ?: candidate.id))
		push->totals.repeated++;
	else if (summary.origin.id)
		return put_summary(push, &candidate, &summary, err);
	return true;
}

/* 0 if it is gone. perf finishes a directory by writing to its `data`. */
static uint64_t version_of(const struct dir_entry *entry)
{
	SCOPED_BUFFER path = { 0 };
	struct stat status;

	put_format(&path, "%s%s", entry->path, entry->type == DT_DIR ? "/data" : "");
	if (stat(buffer_string(&path), &status) != 0 || !S_ISREG(status.st_mode))
		return 0;
	return hash_pair(hash_pair(hash_bytes(path.data, path.size), status.st_size),
			 status.st_ctim.tv_sec * NS_PER_SECOND + status.st_ctim.tv_nsec);
}

static bool push_entry(struct push *push, const struct dir_entry *entry, struct reel_error *err)
{
	uint64_t version = version_of(entry);

	if (version && !map_find(&push->settled_before, version)) {
		uint64_t start = clock_ns(CLOCK_MONOTONIC);

		if (!push_file(push, entry->path, false, err))
			return false;
		push->working_time += clock_ns(CLOCK_MONOTONIC) - start;
	}
	return map_insert(&push->settled, version) || fail_no_memory(err);
}

static bool is_own_output(const struct push *push, const char *path)
{
	struct stat given, own;

	return stat(path, &given) == 0 && stat(push->outbox.dir.path, &own) == 0 &&
	       same_inode(&given, &own);
}

static enum walk_step visit(void *context, const struct dir_entry *entry, struct reel_error *err)
{
	struct push *push = context;
	struct reel_error cause;

	if (entry->errnum) {
		uint64_t key = hash_bytes(entry->path, strlen(entry->path));

		fail_errnum(&cause, entry->errnum, "cannot list %s", entry->path);
		if (!map_find(&push->settled_before, key))
			note_failed_input(push, &cause);
		map_insert(&push->settled, key);
		return WALK_SKIP;
	}
	/* The recorder is still sealing such a file, or will when it is restarted. */
	if (strstr(entry->name, "-unfinished.") || is_temporary_name(entry->name))
		return WALK_SKIP;
	if (entry->type == DT_DIR && !is_directory_recording(entry->path))
		return is_own_output(push, entry->path) ? WALK_SKIP : WALK_ON;
	return push_entry(push, entry, err) ? WALK_SKIP : WALK_FAIL;
}

static bool push_input(struct push *push, const char *path, struct reel_error *err)
{
	struct reel_error cause;
	struct stat status;

	if (input_is_stream(path)) {
		fail(&cause, REEL_UNSUPPORTED, "%.300s is a stream, and push takes finished files",
		     strcmp(path, "-") == 0 ? "standard input" : path);
		advise(&cause, "save it first, or record with --switch-output and use --follow");
		note_failed_input(push, &cause);
		return true;
	}
	if (stat(path, &status) == 0 && S_ISDIR(status.st_mode) && !is_directory_recording(path))
		return dir_walk(path, visit, push, err);
	return push_file(push, path, true, err);
}

static bool fail_stuck(struct push *push, struct reel_error *err)
{
	const struct reel_error *cause = &push->outbox.sender.failure;
	SCOPED_SUMMARY_LIST waiting = { 0 };

	if (!summary_dir_list(&push->outbox.dir, &waiting, err))
		return false;
	*err = *cause;
	err->status = REEL_SYSTEM;
	if (!waiting.files.count)
		return false;
	return advise(err, "%s%s%zu %s in %s for the next push to this server", cause->advice,
		      cause->advice[0] ? "; " : "", waiting.files.count,
		      waiting.files.count == 1 ? "summary waits" : "summaries wait",
		      push->outbox.dir.path);
}

static bool flush_until_timeout(struct push *push, struct reel_error *err)
{
	const struct sender *sender = &push->outbox.sender;

	while (outbox_flush(&push->outbox, err)) {
		if (!outbox_is_stuck(&push->outbox))
			return true;
		if (push->is_stopped || sender->status == SEND_BLOCKED ||
		    sender->retry_time - sender->failing_since > push->options.timeout)
			return fail_stuck(push, err);
		dir_watch_wait(&push->watch, sender->retry_time);
	}
	return false;
}

static bool scan(struct push *push, struct reel_error *err)
{
	bool ok = true;

	push->working_time = 0;
	array_for (dir, &push->options.followed) {
		/* Again each time, as the directory may have been replaced. */
		dir_watch_add(&push->watch, *dir);
		ok = ok && dir_walk(*dir, visit, push, err);
	}
	summarizer_rest(&push->summarizer);
	/* A scan that failed has not met them all. */
	for (struct map_entry *entry = NULL;
	     !ok && (entry = map_next(&push->settled_before, entry));)
		map_insert(&push->settled, entry->key);
	map_free(&push->settled_before);
	push->settled_before = push->settled;
	push->settled = (struct map){ 0 };
	return ok;
}

/* A failure that lasts is told once, and again if its text changes. */
static void warn_once(struct push *push, const struct reel_error *cause, uint64_t *last_text)
{
	uint64_t text = cause ? hash_bytes(cause->message, strlen(cause->message)) : 0;

	if (text && text != *last_text)
		notify(notices_of(push), NOTICE_WARNING, "%s%s%s; push will keep trying",
		       cause->message, cause->advice[0] ? "; " : "", cause->advice);
	*last_text = text;
}

static void follow(struct push *push)
{
	const struct sender *sender = &push->outbox.sender;
	uint64_t scan_time = 0, scan_failure = 0, flush_failure = 0, rest_end = 0, backoff = 0;
	struct reel_error err;

	while (!push->is_stopped) {
		uint64_t start = clock_ns(CLOCK_MONOTONIC);

		if (start >= scan_time) {
			bool ok = scan(push, &err) || push->is_stopped;
			uint64_t end = clock_ns(CLOCK_MONOTONIC);
			uint64_t listing = ok ? end - start - push->working_time : 0;

			warn_once(push, ok ? NULL : &err, &scan_failure);
			backoff = ok ? 0 : MIN(2 * backoff + NS_PER_SECOND, MAX_WRITE_BACKOFF);
			rest_end = end + (backoff ?: MAX(MIN_REST, listing * RESTS_PER_SCAN));
			scan_time = MAX(rest_end,
					end + MAX(SCAN_INTERVAL, listing * INTERVALS_PER_SCAN));
		}
		bool ok = outbox_flush(&push->outbox, &err);
		bool is_stuck = ok && outbox_is_stuck(&push->outbox) && !push->is_stopped;

		warn_once(push, !ok ? &err : is_stuck ? &sender->failure : NULL, &flush_failure);
		/* malloc would keep the most that any recording took. */
		malloc_trim(0);
		if (dir_watch_wait(&push->watch,
				   is_stuck ? MIN(scan_time, sender->retry_time) : scan_time))
			scan_time = rest_end;
	}
}

bool push_run(struct push *push, struct reel_error *err)
{
	struct reel_error ignored;
	bool ok = true;

	array_for (input, &push->options.inputs)
		ok = ok && push_input(push, *input, err);
	summarizer_rest(&push->summarizer);
	if (!ok) {
		outbox_flush(&push->outbox, &ignored);
		return false;
	}
	if (!push->options.followed.count)
		return flush_until_timeout(push, err);
	follow(push);
	return true;
}

static bool watch_followed(struct push *push, struct reel_error *err)
{
	struct stat status;

	array_for (dir, &push->options.followed) {
		if (stat(*dir, &status) != 0 || (!S_ISDIR(status.st_mode) && (errno = ENOTDIR))) {
			fail_errno(err, "cannot follow %s", *dir);
			return advise(err, "give the directory of the recorder's -o");
		}
		if (!dir_watch_add(&push->watch, *dir))
			notify(notices_of(push), NOTICE_WARNING,
			       "inotify cannot watch %s (%m), so new files wait for the next scan",
			       *dir);
	}
	return true;
}

struct push *push_open(const struct push_options *options, struct reel_error *err)
{
	struct push *push = NEW(struct push, err);

	if (!push)
		return NULL;
	push->options = *options;
	push->watch = DIR_WATCH_NONE;
	push->options.outbox.to.notices = options->analysis.notices;
	push->options.outbox.to.cancel = push->options.analysis.cancel = &push->is_stopped;
	push->options.outbox.skips_pushed |= options->followed.count > 0;
	push->summarizer.options = push->options.analysis;
	if (dir_watch_open(&push->watch, err) && watch_followed(push, err) &&
	    outbox_open(&push->outbox, &push->options.outbox, err))
		return push;
	push_close(push);
	return NULL;
}

void push_close(struct push *push)
{
	if (!push)
		return;
	outbox_close(&push->outbox);
	dir_watch_close(&push->watch);
	map_free(&push->settled);
	map_free(&push->settled_before);
	free(push);
}

void push_request_stop(struct push *push)
{
	push->is_stopped = true;
	dir_watch_interrupt(&push->watch);
}

struct push_totals push_totals(const struct push *push)
{
	struct push_totals totals = push->totals;

	totals.has_server = push->outbox.sender.destination;
	totals.sent = push->outbox.sender.sent;
	totals.dropped = outbox_dropped(&push->outbox);
	totals.pruned = totals.has_server ? 0 : push->outbox.pruned;
	return totals;
}
