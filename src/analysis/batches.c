#include "analysis/batches.h"

#include "base/system.h"
#include "stream/read/reader.h"

static size_t queue_depth(const struct batches *batches)
{
	return batches->workers.count * 4;
}

static bool is_stopped(const struct batches *batches)
{
	return batches->failure.status != REEL_OK;
}

static void stop_with(struct batches *batches, const struct reel_error *err)
{
	if (!is_stopped(batches))
		batches->failure = *err;
}

/* The worker's own latest, as that is the most likely to be in its cache. */
static struct batch *take_spare(struct batches *batches, const struct batch_worker *worker)
{
	GUARD(&batches->lock);
	struct batch **spares = batches->spares.items;

	for (size_t i = batches->spares.count; i--;) {
		struct batch *batch = spares[i];

		if (batch->owner == worker ||
		    (!i && batches->spares.count >= queue_depth(batches))) {
			memmove(&spares[i], &spares[i + 1],
				(--batches->spares.count - i) * sizeof *spares);
			return batch;
		}
	}
	return NULL;
}

/* The lock is held. */
static void put_spare(struct batches *batches, struct batch *batch)
{
	if (!array_push(&batches->spares, batch))
		batch_free(batch);
}

static bool start_filling(struct batches *batches, struct reel_error *err)
{
	size_t size = sizeof(struct batch) + batches->options.context->needs.formatter.scratch_size;
	struct batch *batch = take_spare(batches, batches->holder) ?: allocate(1, size, err);

	if (!(batches->filling = batch))
		return false;
	batch_start(batch);
	batch->owner = batches->holder;
	entry_cache_forget(&batches->entries);
	return true;
}

bool batches_take(void *context, const struct entry *entry, struct reel_error *err)
{
	struct batches *batches = context;

	return batch_add(batches->filling, entry, batches->copies_records)
		       ? batches_flush_if_full(batches, err)
		       : fail_no_memory(err);
}

bool batches_flush(struct batches *batches, struct reel_error *err)
{
	struct batch *full = batches->filling;

	batches->ends_turn = true;
	if (!full->count)
		return true;
	full->is_early = batches->sent && batches->sent < batches->workers.count;
	*(batches->first_sent ? &batches->last_sent->next : &batches->first_sent) = full;
	batches->last_sent = full;
	batches->sent++;
	return start_filling(batches, err);
}

/* Moves the batches of this turn to the queue, and returns how many there are. The lock is held. */
static size_t enqueue_sent(struct batches *batches)
{
	size_t count = 0;

	if (!batches->first_sent)
		return 0;
	*(batches->oldest ? &batches->newest->next : &batches->oldest) = batches->first_sent;
	batches->newest = batches->last_sent;
	for (struct batch *batch = MOVE(batches->first_sent); batch; batch = batch->next)
		count++;
	batches->queued += count;
	batches->unresolved += count;
	return count;
}

/* Queues and resolves the batches of this turn, after any read-ahead that it has claimed. The lock
 * is held, but is dropped meanwhile. */
static void resolve_sent(struct batch_worker *worker, struct reader *claimed)
{
	struct batches *batches = worker->batches;
	struct batch *batch = batches->first_sent;
	size_t left = enqueue_sent(batches);
	struct reel_error err;

	if (claimed) {
		pthread_mutex_unlock(&batches->lock);
		reader_read_ahead(claimed);
		pthread_mutex_lock(&batches->lock);
	}
	for (; left && !is_stopped(batches); left--) {
		pthread_mutex_unlock(&batches->lock);
		bool ok = batch_resolve(batch, batches->options.context, worker->resolver, &err);
		pthread_mutex_lock(&batches->lock);
		if (!ok)
			stop_with(batches, &err);
		batch->is_resolved = true;
		batch = batch->next;
		batches->unresolved--;
		spin_cond_broadcast(&batches->changed);
	}
}

bool batches_drain(struct batches *batches, struct reel_error *err)
{
	if (!batches->holder)
		return true;
	if (!batches_flush(batches, err))
		return false;
	GUARD(&batches->lock);
	bool is_caller = batches->holder == batches->workers.items;

	resolve_sent(batches->holder, NULL);
	while ((is_caller ? batches->unresolved : batches->queued) && !is_stopped(batches))
		spin_cond_wait(&batches->changed, &batches->lock);
	batches->ends_turn = batches->queued;
	if (is_stopped(batches))
		*err = batches->failure;
	return !is_stopped(batches);
}

static bool has_work(const struct batches *batches)
{
	return !batches->is_pass_over && !is_stopped(batches);
}

static bool is_pass_free(const struct batches *batches)
{
	return !batches->is_pass_taken && batches->queued < queue_depth(batches);
}

/* The pass is free. The lock is held, but is dropped meanwhile. */
static void take_turn(struct batch_worker *worker)
{
	struct batches *batches = worker->batches;
	struct reel_error err;
	bool is_done = false;

	batches->is_pass_taken = true;
	pthread_mutex_unlock(&batches->lock);
	batches->holder = worker;
	batches->ends_turn = false;
	bool ok = (batches->filling || start_filling(batches, &err)) &&
		  batches->options.advance(batches->options.pass, &is_done, &err);
	struct reader *reader = ok ? batches->options.reader(batches->options.pass) : NULL;
	bool reads_ahead = reader && reader_claim_read_ahead(reader);

	pthread_mutex_lock(&batches->lock);
	if (batches->filling && !batches->filling->count)
		put_spare(batches, MOVE(batches->filling));
	if (!ok)
		batches->pass_failure = err;
	batches->is_pass_over = is_done || !ok;
	batches->is_pass_taken = false;
	spin_cond_broadcast(&batches->changed);
	resolve_sent(worker, reads_ahead ? reader : NULL);
}

static void *run_worker(void *argument)
{
	struct batch_worker *worker = argument;
	struct batches *batches = worker->batches;

	for (;;) {
		pthread_mutex_lock(&batches->next_in_line);
		GUARD(&batches->lock);

		while (has_work(batches) && !is_pass_free(batches))
			if (batches->is_pass_taken)
				spin_cond_wait(&batches->changed, &batches->lock);
			else
				pthread_cond_wait(&batches->room_made, &batches->lock);
		pthread_mutex_unlock(&batches->next_in_line);
		if (!has_work(batches))
			return NULL;
		take_turn(worker);
	}
}

static bool start_workers(struct batches *batches, struct reel_error *err)
{
	for (; batches->started < batches->workers.count; batches->started++) {
		struct batch_worker *worker = &batches->workers.items[batches->started];

		if (!thread_start(&worker->thread, "reel-work", run_worker, worker, err))
			return false;
	}
	return true;
}

static bool caller_works(const struct batches_options *options)
{
	return !options->may_block || !options->workers;
}

bool batches_pull(struct batches *batches, struct batch **batch, struct reel_error *err)
{
	if (!start_workers(batches, err))
		return false;
	if (batches->has_pulled)
		batch_clear(batches->oldest);
	GUARD(&batches->lock);

	if (batches->has_pulled) {
		struct batch *pulled = batches->oldest;

		batches->oldest = pulled->next;
		/* A worker that is woken for each free place would spend its time going to sleep.
		 */
		if (--batches->queued <= queue_depth(batches) / 2)
			pthread_cond_signal(&batches->room_made);
		put_spare(batches, pulled);
		spin_cond_broadcast(&batches->changed);
	}
	while (!is_stopped(batches) &&
	       (batches->oldest ? !batches->oldest->is_resolved : !batches->is_pass_over)) {
		if (caller_works(&batches->options) && has_work(batches) && is_pass_free(batches))
			take_turn(batches->workers.items);
		else
			spin_cond_wait(&batches->changed, &batches->lock);
	}
	*batch = is_stopped(batches) ? NULL : batches->oldest;
	batches->has_pulled = *batch;
	if (*batch)
		return true;
	*err = is_stopped(batches) ? batches->failure : batches->pass_failure;
	return err->status == REEL_OK;
}

bool batches_init(struct batches *batches, const struct batches_options *options,
		  struct reel_error *err)
{
	const struct analysis *analysis = options->context->analysis;

	*batches = (struct batches){
		.options = *options,
		/* These filters tell samples at one ip apart. */
		.sums_leaves = options->context->needs.sums_leaves && !analysis->tested_labels &&
			       !analysis->options.filters.cpus.count,
		.copies_records = analysis->options.order_bytes != 0,
		.max_bulk = analysis->options.order_bytes ? BATCH_COPIED_BYTES : BATCH_RECORD_BYTES,
		.started = 1,
		.next_in_line = PTHREAD_MUTEX_INITIALIZER,
		.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
		.room_made = PTHREAD_COND_INITIALIZER,
		.changed = SPIN_COND_INITIALIZER,
	};
	if (!array_extend(&batches->workers, MAX(options->workers, 1) + !caller_works(options)))
		return fail_no_memory(err);
	array_for (worker, &batches->workers) {
		worker->batches = batches;
		if (!(worker->resolver = resolver_new(err)))
			return false;
	}
	return true;
}

void batches_stop(struct batches *batches)
{
	struct reel_error err;

	fail_errnum(&err, ECANCELED, "the work was stopped");
	pthread_mutex_lock(&batches->lock);
	stop_with(batches, &err);
	spin_cond_broadcast(&batches->changed);
	pthread_cond_signal(&batches->room_made);
	pthread_mutex_unlock(&batches->lock);
	while (batches->started > 1)
		pthread_join(batches->workers.items[--batches->started].thread, NULL);
}

void batches_free(struct batches *batches)
{
	batches_stop(batches);
	for (struct batch *batch; (batch = batches->oldest); batch_free(batch))
		batches->oldest = batch->next;
	batch_free(batches->filling);
	array_for (spare, &batches->spares)
		batch_free(*spare);
	array_for (worker, &batches->workers)
		resolver_free(worker->resolver);
	array_free(&batches->spares);
	array_free(&batches->workers);
}
