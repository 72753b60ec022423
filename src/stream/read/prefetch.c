#include "stream/read/prefetch.h"

#include <semaphore.h>

#include "base/system.h"

enum { BATCH_COUNT = 3, BATCH_LENGTH = 256 };

/* Spans are passed in batches, because they may be too small to be worth a wakeup each. */
struct span_batch {
	struct record_span spans[BATCH_LENGTH];
	size_t count, taken;
	bool is_last;
};

struct prefetch {
	struct scanner *scanner;
	pthread_t thread;
	atomic_bool is_stopping;
	sem_t empty_batches, full_batches;
	struct span_batch batches[BATCH_COUNT];
	struct span_batch *current; /* the batch that the consumer is reading */
	size_t batches_taken;
};

static void fill_batch(struct scanner *scanner, struct span_batch *batch)
{
	batch->count = batch->taken = 0;
	for (size_t size = 0; size < READ_BLOCK_SIZE && batch->count < BATCH_LENGTH;) {
		batch->is_last = !scanner_next(scanner, &batch->spans[batch->count]);
		if (batch->is_last)
			return;
		size += batch->spans[batch->count++].size;
	}
}

static void *scan(void *argument)
{
	struct prefetch *p = argument;
	bool is_last = false;

	for (size_t i = 0; !is_last; i = (i + 1) % BATCH_COUNT) {
		TEMP_FAILURE_RETRY(sem_wait(&p->empty_batches));
		if (atomic_load(&p->is_stopping))
			break;
		fill_batch(p->scanner, &p->batches[i]);
		is_last = p->batches[i].is_last;
		sem_post(&p->full_batches);
	}
	return NULL;
}

static ALWAYS_INLINE void free_prefetch(struct prefetch *p)
{
	for (struct span_batch *batch = p->batches; batch < p->batches + BATCH_COUNT; batch++)
		while (batch->taken < batch->count)
			block_put(batch->spans[batch->taken++].block);
	sem_destroy(&p->empty_batches);
	sem_destroy(&p->full_batches);
	free(p);
}

struct prefetch *prefetch_start(struct scanner *scanner, struct reel_error *err)
{
	struct prefetch *p = NEW(struct prefetch, err);

	if (!p)
		return NULL;
	p->scanner = scanner;
	sem_init(&p->empty_batches, 0, BATCH_COUNT);
	sem_init(&p->full_batches, 0, 0);
	if (!thread_start(&p->thread, "reel-read", scan, p, err))
		free_prefetch(MOVE(p));
	return p;
}

bool prefetch_next(struct prefetch *p, struct record_span *span)
{
	while (!p->current || p->current->taken == p->current->count) {
		if (p->current && p->current->is_last)
			return false;
		if (p->current)
			sem_post(&p->empty_batches);
		TEMP_FAILURE_RETRY(sem_wait(&p->full_batches));
		p->current = &p->batches[p->batches_taken++ % BATCH_COUNT];
	}
	*span = p->current->spans[p->current->taken++];
	return true;
}

void prefetch_stop(struct prefetch *p)
{
	if (!p)
		return;
	atomic_store(&p->is_stopping, true);
	sem_post(&p->empty_batches);
	pthread_join(p->thread, NULL);
	free_prefetch(p);
}
