#include "analysis/batches.h"

#include "base/pipeline.h"

static bool resolve(void *context, unsigned worker, void *batch, struct reel_error *err)
{
	const struct batches *batches = context;

	return batch_resolve(batch, batches->context, batches->resolvers.items[worker], err);
}

static void release(UNUSED void *context, void *batch)
{
	batch_clear(batch);
}

/* Makes the batch at this index of the ring the one being filled. */
static bool start_filling(struct batches *batches, size_t index, struct reel_error *err)
{
	if (!array_extend(&batches->ring, index + 1))
		return fail_no_memory(err);
	struct batch **batch = &batches->ring.items[index];
	size_t size = sizeof **batch + batches->context->needs.formatter.scratch_size;

	if (!*batch && !(*batch = allocate(1, size, err)))
		return false;
	batches->filling = *batch;
	leaf_sums_forget(&batches->sums);
	return true;
}

static unsigned queue_depth(const struct batches *batches)
{
	return batches->resolvers.count * 3 + 2;
}

bool batches_start(struct batches *batches, const struct symbolizer_context *context,
		   unsigned workers, struct reel_error *err)
{
	*batches = (struct batches){
		.context = context,
		/* These filters tell samples at one ip apart. */
		.sums_leaves = context->needs.sums_leaves && !context->analysis->tested_labels &&
			       !context->analysis->options.filters.cpus.count,
		.copies_records = context->analysis->options.order_bytes != 0,
		/* With no frames, a batch is less work than moving it to a third thread's cache. */
		.resolves_on_pull = workers && workers <= 2 && context->needs.frames == FRAMES_NONE,
	};
	if (!array_extend(&batches->resolvers, MAX(workers, 1)))
		return fail_no_memory(err);
	array_for (resolver, &batches->resolvers)
		if (!(*resolver = resolver_new(err)))
			return false;
	const struct pipeline_options stages = {
		.workers = workers,
		.depth = queue_depth(batches),
		.spares_submitter = true,
		.is_pulled = true,
		.context = batches,
		.work = batches->resolves_on_pull ? NULL : resolve,
		.release = release,
	};

	return start_filling(batches, 0, err) &&
	       (!workers || (batches->pipeline = pipeline_start(&stages, err)));
}

void batches_free(struct batches *batches)
{
	pipeline_free(MOVE(batches->pipeline));
	array_for (resolver, &batches->resolvers)
		resolver_free(*resolver);
	array_for (batch, &batches->ring)
		batch_free(*batch);
	array_free(&batches->resolvers);
	array_free(&batches->ring);
}

bool batches_take(void *context, const struct entry *entry, struct reel_error *err)
{
	struct batches *batches = context;
	struct batch *batch = batches->filling;
	size_t max_bulk = batches->copies_records ? BATCH_COPIED_BYTES : BATCH_RECORD_BYTES;

	if (!batch_add(batch, entry, batches->copies_records))
		return fail_no_memory(err);
	return (batch->count < BATCH_ENTRIES && batch->bulk < max_bulk) ||
	       batches_flush(batches, err);
}

bool batches_flush(struct batches *batches, struct reel_error *err)
{
	struct batch *full = batches->filling;

	if (!full->count)
		return !batches->pipeline || pipeline_check(batches->pipeline, err);
	if (!batches->pipeline)
		return resolve(batches, 0, full, err) &&
		       start_filling(batches, ++batches->sent, err);
	full->is_early = batches->sent && batches->sent < batches->resolvers.count;
	/* The ring has one more batch than the pipeline holds, so the next is free by then. */
	return pipeline_submit(batches->pipeline, full, err) &&
	       start_filling(batches, ++batches->sent % (queue_depth(batches) + 1), err);
}

bool batches_drain(struct batches *batches, struct reel_error *err)
{
	return batches_flush(batches, err) &&
	       (!batches->pipeline || pipeline_drain(batches->pipeline, err));
}

void batches_end(struct batches *batches, const struct reel_error *err)
{
	pipeline_close(batches->pipeline, err);
}

void batches_cancel(struct batches *batches)
{
	if (batches->pipeline)
		pipeline_cancel(batches->pipeline);
}

/* The ring is a plain queue here. When it has run empty, the batch being filled moves to its front.
 */
static const struct batch *pull_own(struct batches *batches)
{
	struct batch **ring = batches->ring.items;

	if (batches->pulled_count)
		batch_clear(ring[batches->pulled_count - 1]);
	if (batches->pulled_count < batches->sent)
		return ring[batches->pulled_count++];
	ring[batches->sent] = ring[0];
	ring[0] = batches->filling;
	batches->sent = batches->pulled_count = 0;
	return NULL;
}

bool batches_pull(struct batches *batches, const struct batch **batch, struct reel_error *err)
{
	void *job;

	if (!batches->pipeline) {
		*batch = pull_own(batches);
		return true;
	}
	if (!pipeline_pull(batches->pipeline, &job, err))
		return false;
	*batch = job;
	return !job || !batches->resolves_on_pull || resolve(batches, 0, job, err);
}
