#include "export/firefox/track_jobs.h"

#include "base/pipeline.h"

/* Enough to keep the workers busy while the caller numbers the rows of the next table. */
enum { PARTS_AHEAD = 12 };

struct track_jobs {
	struct spool *spool;
	track_list *tracks;
	const struct track_context *context;
	struct pipeline *pipeline;
	ARRAY(struct track_scratch) scratch; /* by worker; the last is the caller's */
};

/* Some text, followed by a track, a part, or nothing. */
struct track_job {
	struct buffer text;
	struct track *track;
	struct column_part part;
};

static void track_jobs_free(struct track_jobs *jobs)
{
	pipeline_free(jobs->pipeline);
	array_for (scratch, &jobs->scratch)
		track_scratch_free(scratch);
	array_free(&jobs->scratch);
}

static void format_track(struct track_jobs *jobs, struct track *track, size_t worker,
			 const struct part_queue *queue, struct buffer *out)
{
	struct json json = { .out = out,
			     .has_items = track != jobs->tracks->items,
			     .newline = true };

	put_track(&json, track, jobs->context, &jobs->scratch.items[worker], queue);
	track_free(track);
}

static bool format_job(void *jobs, unsigned worker, void *job, struct reel_error *err)
{
	struct track_job *own = job;

	if (own->track)
		format_track(jobs, own->track, worker, NULL, &own->text);
	else if (own->part.tables)
		put_column_part(&own->text, &own->part);
	return buffer_check(&own->text, err);
}

static bool write_job(void *jobs, void *job, struct reel_error *err)
{
	return spool_take(((struct track_jobs *)jobs)->spool, &((struct track_job *)job)->text,
			  err);
}

static void free_job(UNUSED void *jobs, void *job)
{
	buffer_free(&((struct track_job *)job)->text);
	free(job);
}

/* Takes the text, unless memory runs out. */
static bool submit(struct track_jobs *jobs, struct buffer *text, struct track_job what,
		   struct reel_error *err)
{
	struct track_job *job = NEW(struct track_job, err);

	if (!job)
		return false;
	*job = what;
	job->text = *text;
	*text = (struct buffer){ 0 };
	return pipeline_submit(jobs->pipeline, job, err);
}

/* A pipeline that has failed tells why again at the next submission. */
static void add_part(void *jobs, struct buffer *text, const struct column_part *part)
{
	struct reel_error err;

	if (!submit(jobs, text, (struct track_job){ .part = *part }, &err))
		text->failed = true;
}

static void wait_for_parts(void *jobs)
{
	struct reel_error err;

	pipeline_drain(((struct track_jobs *)jobs)->pipeline, &err);
}

static bool submit_track(struct track_jobs *jobs, struct track *track, struct reel_error *err)
{
	const struct part_queue queue = { add_part, wait_for_parts, jobs };
	SCOPED_BUFFER text = { 0 };

	if (track->samples.count + track->markers.count < 2 * COLUMN_PART_ROWS)
		return submit(jobs, &text, (struct track_job){ .track = track }, err);
	format_track(jobs, track, jobs->scratch.count - 1, &queue, &text);
	return submit(jobs, &text, (struct track_job){ 0 }, err);
}

bool write_tracks(struct spool *spool, track_list *tracks, const struct track_context *context,
		  unsigned workers, struct reel_error *err)
{
	SCOPED(track_jobs_free)
	struct track_jobs jobs = { .spool = spool, .tracks = tracks, .context = context };
	const struct pipeline_options stages = {
		.workers = workers,
		.depth = 2 * workers + PARTS_AHEAD,
		.context = &jobs,
		.work = format_job,
		.deliver = write_job,
		.release = free_job,
	};

	if (!array_extend(&jobs.scratch, workers + 1))
		return fail_no_memory(err);
	if (!(jobs.pipeline = pipeline_start(&stages, err)))
		return false;
	array_for (track, tracks)
		if (!submit_track(&jobs, track, err))
			return false;
	return pipeline_drain(jobs.pipeline, err);
}
