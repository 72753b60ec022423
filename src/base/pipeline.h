/* The ordered worker pool: jobs are worked on in parallel, and delivered one at a time in
 * the order in which they were submitted. */
#pragma once

#include "base/error.h"

struct pipeline;

struct pipeline_options {
	/* With 0, each job is worked on and delivered inside pipeline_submit, as worker 0. */
	unsigned workers;
	/* The maximum number of jobs between submission and delivery. 0: two per worker, and two
	 * more. */
	unsigned depth;
	void *context;
	/* Any of these may be NULL. The first failure stops all work and delivery. With no `work`,
	 * the only thread is the one that delivers. */
	bool (*work)(void *context, unsigned worker, void *job, struct reel_error *err);
	bool (*deliver)(void *context, void *job, struct reel_error *err);
	/* Called last for every submitted job, delivered or not. */
	void (*release)(void *context, void *job);
};

struct pipeline *pipeline_start(const struct pipeline_options *options, struct reel_error *err);
/* Takes the job, even on failure. Waits while the pipeline is full. Any thread may call it. */
bool pipeline_submit(struct pipeline *pipeline, void *job, struct reel_error *err);
/* Waits until every job so far has been released. */
bool pipeline_drain(struct pipeline *pipeline, struct reel_error *err);
/* False once a job has failed. Never waits. */
bool pipeline_check(struct pipeline *pipeline, struct reel_error *err);
/* Releases undelivered jobs and ends the threads. Accepts NULL. */
void pipeline_free(struct pipeline *pipeline);
DEFINE_SCOPED(pipeline_cleanup, struct pipeline, pipeline_free)
