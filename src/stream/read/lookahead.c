#include "stream/read/lookahead.h"

#include <assert.h>

#include <semaphore.h>
#include <zstd.h>

#include "base/pipeline.h"
#include "stream/read/resync.h"

enum { QUEUE_LENGTH = 64 };
/* A smaller frame takes less time to decompress than to hand to a worker. */
#define MIN_CONTENT (32 * KIB)
#define MAX_CONTENT (4 * MIB)

struct lookahead_slot {
	struct record_span span;
	struct block *content; /* NULL if it was not given to a worker */
	sem_t is_done;
};

struct lookahead {
	struct pipeline *pipeline;
	struct lookahead_slot slots[QUEUE_LENGTH];
	uint64_t pushed, popped;
	size_t memory_limit, memory, frames;
	unsigned workers;
	ZSTD_DCtx *decoders[];
};

static bool decompress_slot(void *context, unsigned worker, void *job,
			    UNUSED struct reel_error *err)
{
	ZSTD_DCtx **decoder = &((struct lookahead *)context)->decoders[worker];
	struct lookahead_slot *slot = job;
	struct block *block = slot->content;

	*decoder = *decoder ?: ZSTD_createDCtx();
	if (*decoder)
		block->size = ZSTD_decompressDCtx(*decoder, block->data, block->capacity,
						  slot->span.bytes + RECORD_HEADER_SIZE,
						  slot->span.size - RECORD_HEADER_SIZE);
	sem_post(&slot->is_done);
	return true;
}

struct lookahead *lookahead_new(unsigned workers, size_t memory, struct reel_error *err)
{
	struct lookahead *l = allocate(1, sizeof *l + workers * sizeof *l->decoders, err);

	if (!l)
		return NULL;
	l->workers = workers;
	l->memory_limit = memory;
	for (size_t i = 0; i < QUEUE_LENGTH; i++)
		sem_init(&l->slots[i].is_done, 0, 0);
	struct pipeline_options options = {
		.workers = workers,
		.depth = QUEUE_LENGTH,
		.context = l,
		.work = decompress_slot,
	};
	if (!(l->pipeline = pipeline_start(&options, err)))
		lookahead_free(MOVE(l));
	return l;
}

void lookahead_free(struct lookahead *l)
{
	if (!l)
		return;
	pipeline_free(l->pipeline);
	for (; l->popped < l->pushed; l->popped++) {
		block_put(l->slots[l->popped % QUEUE_LENGTH].span.block);
		block_put(l->slots[l->popped % QUEUE_LENGTH].content);
	}
	for (size_t i = 0; i < QUEUE_LENGTH; i++)
		sem_destroy(&l->slots[i].is_done);
	for (unsigned i = 0; i < l->workers; i++)
		ZSTD_freeDCtx(l->decoders[i]);
	free(l);
}

bool lookahead_has_room(const struct lookahead *l)
{
	return l->pushed - l->popped < QUEUE_LENGTH &&
	       (l->memory <= l->memory_limit || (l->frames == 1 && l->memory < 2 * MAX_CONTENT));
}

static size_t content_size_of(const struct record_span *span)
{
	const uint8_t *frame = span->bytes + RECORD_HEADER_SIZE;
	size_t size = span->size - RECORD_HEADER_SIZE;

	if (span->single_type != RECORD_COMPRESSED || !starts_zstd_frame(frame, size))
		return 0;
	uint64_t content_size = ZSTD_getFrameContentSize(frame, size);
	return content_size >= MIN_CONTENT && content_size <= MAX_CONTENT ? content_size : 0;
}

void lookahead_push(struct lookahead *l, const struct record_span *span)
{
	assert(l->pushed - l->popped < QUEUE_LENGTH);
	struct lookahead_slot *slot = &l->slots[l->pushed++ % QUEUE_LENGTH];
	size_t size = content_size_of(span);
	struct reel_error ignored;

	slot->span = *span;
	slot->content = size ? block_new(size, &ignored) : NULL;
	if (slot->content && !pipeline_submit(l->pipeline, slot, &ignored))
		block_put(MOVE(slot->content));
	l->frames += !!slot->content;
	l->memory += span->size + (slot->content ? size : 0);
}

bool lookahead_pop(struct lookahead *l, struct record_span *span, struct block **content)
{
	if (l->popped == l->pushed)
		return false;
	struct lookahead_slot *slot = &l->slots[l->popped++ % QUEUE_LENGTH];

	*span = slot->span;
	*content = slot->content;
	l->memory -= span->size;
	if (!*content)
		return true;
	TEMP_FAILURE_RETRY(sem_wait(&slot->is_done));
	l->frames--;
	l->memory -= (*content)->capacity;
	if ((*content)->size != (*content)->capacity)
		block_put(MOVE(*content));
	return true;
}
