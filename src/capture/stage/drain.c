#include "capture/stage/drain.h"

#include <sched.h>

#include "base/system.h"
#include "capture/records.h"
#include "capture/stage/drain_threads.h"
#include "capture/stage/stack_trim.h"

/* Drain thread 0 runs on the caller's thread. */
struct drain_thread {
	struct drain *drain;
	ARRAY(size_t) rings; /* indexes of forward rings, whose list may grow between passes */
	struct block *block;
	uint64_t round_bytes; /* in its blocks */
	struct ring_unwinder unwinder;
	pthread_t thread;
	bool has_thread, ok;
	struct reel_error err;
};

struct drain {
	struct drain_options options;
	struct pool *pool;
	size_t ring_count;    /* how many have been assigned to a thread */
	uint64_t round_start; /* the sum of the rings' tails */

	pthread_mutex_t lock;
	pthread_cond_t pass_begun, pass_done;
	uint64_t pass;
	unsigned still_draining;
	bool pass_is_full, ending;

	unsigned count;
	struct drain_thread drainers[];
};

static bool submit(struct drain_thread *drainer, struct record_chunk flags, struct reel_error *err)
{
	if (!drainer->block && !flags.end)
		return true;
	struct record_chunk *chunk = NEW(struct record_chunk, err);

	if (!chunk)
		return false;
	*chunk = flags;
	chunk->records = MOVE(drainer->block);
	chunk->stats.truncated_stacks = drainer->unwinder.truncated_stacks;
	drainer->unwinder.truncated_stacks = 0;
	return pipeline_submit(drainer->drain->options.pipeline, chunk, err);
}

/* Returns the current block, or a new one if it lacks room for a maximum-size record. */
static struct block *block_with_room(struct drain_thread *drainer, struct reel_error *err)
{
	if (drainer->block && drainer->block->capacity - drainer->block->size < RECORD_MAX_SIZE &&
	    !submit(drainer, (struct record_chunk){ 0 }, err))
		return NULL;
	return drainer->block = drainer->block ?: pool_take(drainer->drain->pool, err);
}

static struct ring *ring_at(const struct drain_thread *drainer, size_t index)
{
	return &drainer->drain->options.rings->of[RING_FORWARD].items[index];
}

static size_t read_into(struct drain_thread *drainer, struct ring *ring, struct block *block)
{
	const struct drain_options *options = &drainer->drain->options;
	uint8_t *to = block->data + block->size;
	size_t room = block->capacity - block->size;

	return options->history
		       ? ring_read_trimmed(ring, options->layout, &drainer->unwinder, to, room)
		       : ring_read(ring, to, room);
}

/* Counts the `size` bytes that have been copied to the block's end. */
static void commit(struct drain_thread *drainer, struct block *block, size_t size)
{
	record_layout_translate(drainer->drain->options.layout, block->data + block->size, size);
	block->size += size;
	drainer->round_bytes += size;
}

static bool drain_own_rings(struct drain_thread *drainer, bool whole, struct reel_error *err)
{
	uint64_t flush_bytes = whole ? 0 : drainer->drain->options.io->flush_bytes;

	array_for (index, &drainer->rings) {
		struct ring *ring = ring_at(drainer, *index);

		if (ring->pass_head - ring->tail < MIN(flush_bytes, ring->size / 4))
			continue;
		while (ring->tail != ring->pass_head) {
			struct block *block = block_with_room(drainer, err);

			if (!block)
				return false;
			size_t size = read_into(drainer, ring, block);

			if (!size) /* see counted_tid */
				break;
			commit(drainer, block, size);
		}
	}
	return true;
}

/* On its rings' CPUs, a drain thread reads them from a shared cache and from local memory. */
static void pin_to_ring_cpus(const struct drain_thread *drainer)
{
	cpu_set_t allowed, own;

	CPU_ZERO(&own);
	array_for (index, &drainer->rings)
		if (ring_at(drainer, *index)->cpu >= 0)
			CPU_SET(ring_at(drainer, *index)->cpu, &own);
	if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
		return;
	CPU_AND(&own, &own, &allowed);
	sched_setaffinity(0, sizeof own, &own);
}

static void *run_drainer(void *argument)
{
	struct drain_thread *self = argument;
	struct drain *drain = self->drain;

	pthread_mutex_lock(&drain->lock);
	for (uint64_t done = 0; !drain->ending;) {
		if (done == drain->pass) {
			pthread_cond_wait(&drain->pass_begun, &drain->lock);
			continue;
		}
		bool whole = drain->pass_is_full;

		pthread_mutex_unlock(&drain->lock);
		if (!done && drain->options.io->thread_spec != DRAIN_BY_COUNT)
			pin_to_ring_cpus(self);
		self->ok = drain_own_rings(self, whole, &self->err);
		pthread_mutex_lock(&drain->lock);
		done++;
		if (--drain->still_draining == 0)
			pthread_cond_signal(&drain->pass_done);
	}
	pthread_mutex_unlock(&drain->lock);
	return NULL;
}

/* A ring of a thread, or of a CPU that was offline, goes to each drain thread in turn. */
static bool assign_rings(struct drain *drain, const unsigned *thread_of, struct reel_error *err)
{
	const ring_list *rings = &drain->options.rings->of[RING_FORWARD];
	const int_list *cpus = &drain->options.target->online;

	for (; drain->ring_count < rings->count; drain->ring_count++) {
		const struct ring *ring = &rings->items[drain->ring_count];
		unsigned thread = drain->ring_count % drain->count;

		for (size_t i = 0; thread_of && ring->cpu >= 0 && i < cpus->count; i++)
			thread = cpus->items[i] == ring->cpu ? thread_of[i] : thread;
		if (!array_push(&drain->drainers[thread].rings, drain->ring_count))
			return fail_no_memory(err);
	}
	return true;
}

struct drain *drain_start(const struct drain_options *options, struct reel_error *err)
{
	const int_list *cpus = &options->target->online;
	SCOPED_FREE unsigned *thread_of = allocate(cpus->count, sizeof *thread_of, err);
	unsigned count = thread_of ? assign_drain_threads(options->io, cpus, thread_of) : 0;
	struct drain *drain =
		count ? allocate(1, sizeof *drain + count * sizeof *drain->drainers, err) : NULL;

	if (!drain)
		return NULL;
	*drain = (struct drain){
		.options = *options,
		/* The pipeline's depth bounds the number of blocks in use. */
		.pool = pool_new(options->block_size, 0, err),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.pass_begun = PTHREAD_COND_INITIALIZER,
		.pass_done = PTHREAD_COND_INITIALIZER,
		.count = count,
	};
	bool ok = drain->pool && assign_rings(drain, thread_of, err);
	for (unsigned i = 0; ok && i < count; i++) {
		struct drain_thread *drainer = &drain->drainers[i];

		drainer->drain = drain;
		struct live_context *live = &drainer->unwinder.live;

		*live = (struct live_context){ .history = options->history,
					       .python = options->python,
					       .recent = &drainer->unwinder.recent };
		ok = !options->history || (live->unwinder = unwinder_new(err));
		if (ok && i > 0)
			ok = drainer->has_thread = thread_start(&drainer->thread, "reel-drain",
								run_drainer, drainer, err);
	}
	if (ok)
		return drain;
	drain_free(drain);
	return NULL;
}

void drain_free(struct drain *drain)
{
	if (!drain)
		return;
	pthread_mutex_lock(&drain->lock);
	drain->ending = true;
	pthread_cond_broadcast(&drain->pass_begun);
	pthread_mutex_unlock(&drain->lock);
	for (unsigned i = 0; i < drain->count; i++) {
		struct drain_thread *drainer = &drain->drainers[i];

		if (drainer->has_thread)
			pthread_join(drainer->thread, NULL);
		block_put(drainer->block);
		unwinder_free(drainer->unwinder.live.unwinder);
		buffer_free(&drainer->unwinder.scratch);
		array_free(&drainer->rings);
	}
	pool_free(drain->pool);
	free(drain);
}

void drain_free_idle_blocks(struct drain *drain)
{
	pool_free_idle(drain->pool);
}

uint64_t drain_snapshot_heads(struct drain *drain)
{
	uint64_t heads = 0;

	array_for (ring, &drain->options.rings->of[RING_FORWARD]) {
		uint64_t head = ring_head(ring);

		heads += ring->pass_head = MAX(head, ring->tail);
	}
	return heads - drain->round_start;
}

bool drain_can_fill_round(const struct drain *drain, uint64_t bytes)
{
	uint64_t copied = 0;

	for (unsigned i = 0; i < drain->count; i++)
		copied += drain->drainers[i].round_bytes;
	/* Live samples shrink on their way out of the ring, by how much is known only then. */
	return (drain->options.history ? copied : bytes) >=
	       drain->count * drain->options.block_size / 2;
}

bool drain_pass(struct drain *drain, bool whole, struct reel_error *err)
{
	if (!assign_rings(drain, NULL, err))
		return false;
	pthread_mutex_lock(&drain->lock);
	drain->pass++;
	drain->pass_is_full = whole;
	drain->still_draining = drain->count - 1;
	pthread_cond_broadcast(&drain->pass_begun);
	pthread_mutex_unlock(&drain->lock);

	bool ok = drain_own_rings(&drain->drainers[0], whole, err);

	pthread_mutex_lock(&drain->lock);
	while (drain->still_draining)
		pthread_cond_wait(&drain->pass_done, &drain->lock);
	pthread_mutex_unlock(&drain->lock);
	for (unsigned i = 1; ok && i < drain->count; i++)
		if (!(ok = drain->drainers[i].ok))
			*err = drain->drainers[i].err;
	return ok;
}

bool drain_put(struct drain *drain, const struct buffer *records, struct reel_error *err)
{
	if (!buffer_check(records, err))
		return false;
	records_for (record, records->data, records->size) {
		struct block *block = block_with_room(&drain->drainers[0], err);

		if (!block)
			return false;
		memcpy(block->data + block->size, record.bytes, record.size);
		commit(&drain->drainers[0], block, record.size);
	}
	return true;
}

bool drain_end_round(struct drain *drain, const struct buffer *marker, struct record_chunk flags,
		     struct reel_error *err)
{
	assert(flags.end != ROUND_CONTINUES);
	drain->round_start = 0;
	array_for (ring, &drain->options.rings->of[RING_FORWARD])
		drain->round_start += ring->tail;
	for (unsigned i = 0; i < drain->count; i++)
		drain->drainers[i].round_bytes = 0;
	for (unsigned i = 1; i < drain->count; i++)
		if (!submit(&drain->drainers[i], (struct record_chunk){ 0 }, err))
			return false;
	return drain_put(drain, marker, err) && submit(&drain->drainers[0], flags, err);
}
