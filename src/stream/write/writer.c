#include "stream/write/writer.h"

#include "base/pipeline.h"
#include "base/pool.h"
#include "stream/write/compressor.h"

#define DEFAULT_BLOCK_SIZE MIB

struct writer {
	struct writer_options options;
	struct container *container;
	struct pool *pool;
	struct pipeline *pipeline;
	struct block *filling;
	uint64_t original_size, compressed_size;
	struct compressor compressors[]; /* one per worker */
};

struct write_job {
	struct block *records;
	struct buffer compressed;
};

static bool compress_job(void *context, unsigned worker, void *job_pointer, struct reel_error *err)
{
	struct writer *w = context;
	struct write_job *job = job_pointer;

	return compress_records(&w->compressors[worker], job->records->data, job->records->size,
				&job->compressed, err);
}

static bool write_job(void *context, void *job_pointer, struct reel_error *err)
{
	struct writer *w = context;
	struct write_job *job = job_pointer;

	if (!job->compressed.size)
		return container_append(w->container, job->records->data, job->records->size, err);
	w->original_size += job->records->size;
	w->compressed_size += job->compressed.size;
	return container_append(w->container, job->compressed.data, job->compressed.size, err);
}

static void release_job(UNUSED void *context, void *job_pointer)
{
	struct write_job *job = job_pointer;

	block_put(job->records);
	buffer_free(&job->compressed);
	free(job);
}

struct writer *writer_open(const struct writer_options *options, struct reel_error *err)
{
	unsigned compressors = MAX(options->workers, 1);
	struct writer *w = allocate(1, sizeof *w + compressors * sizeof *w->compressors, err);

	if (!w)
		return NULL;
	w->options = *options;
	w->options.block_size = MIN(options->block_size ?: DEFAULT_BLOCK_SIZE, MAX_FRAME_CONTENT);
	for (unsigned i = 0; i < compressors; i++)
		w->compressors[i].level = options->container.level;

	struct pipeline_options stages = {
		.workers = options->workers,
		.context = w,
		.work = options->container.level ? compress_job : NULL,
		.deliver = write_job,
		.release = release_job,
	};
	if ((w->container = container_open(&options->container, err)) &&
	    (w->pool = pool_new(MAX(w->options.block_size, RECORD_MAX_SIZE), 0, err)) &&
	    (w->pipeline = pipeline_start(&stages, err)))
		return w;
	writer_free(w);
	return NULL;
}

void writer_free(struct writer *w)
{
	if (!w)
		return;
	pipeline_free(w->pipeline);
	block_put(w->filling);
	pool_free(w->pool);
	container_free(w->container);
	for (unsigned i = 0; i < MAX(w->options.workers, 1); i++)
		compressor_free(&w->compressors[i]);
	free(w);
}

static bool submit_block(struct writer *w, struct reel_error *err)
{
	if (!w->filling)
		return true;
	struct write_job *job = NEW(struct write_job, err);

	if (!job)
		return false;
	*job = (struct write_job){
		.records = MOVE(w->filling),
		.compressed.swap = w->options.container.swap,
	};
	return pipeline_submit(w->pipeline, job, err);
}

/* Writes out all queued records. Afterwards the calling thread may use the container. */
static bool flush_records(struct writer *w, struct reel_error *err)
{
	return submit_block(w, err) && pipeline_drain(w->pipeline, err);
}

bool writer_add_event(struct writer *w, const void *attr, size_t attr_size, const uint64_t *ids,
		      size_t id_count, struct reel_error *err)
{
	return flush_records(w, err) &&
	       container_add_event(w->container, attr, attr_size, ids, id_count, err);
}

bool writer_replace_ids(struct writer *w, size_t index, const uint64_t *ids, size_t id_count,
			struct reel_error *err)
{
	return flush_records(w, err) &&
	       container_replace_ids(w->container, index, ids, id_count, err);
}

bool writer_add_feature(struct writer *w, enum feature feature, const void *bytes, size_t size,
			struct reel_error *err)
{
	return flush_records(w, err) &&
	       container_add_feature(w->container, feature, bytes, size, err);
}

bool writer_add_build_id(struct writer *w, const struct build_id_record *entry,
			 struct reel_error *err)
{
	return flush_records(w, err) && container_add_build_id(w->container, entry, err);
}

bool writer_expect_aux(struct writer *w, struct reel_error *err)
{
	if (!flush_records(w, err))
		return false;
	container_expect_aux(w->container);
	return true;
}

/* Handles a record that is longer than its header's size, and so cannot go in a block. */
static bool add_long_record(struct writer *w, const struct record *record, struct reel_error *err)
{
	size_t size = record->size + record->payload_size;

	if (!flush_records(w, err))
		return false;
	if (record->type == RECORD_AUXTRACE)
		return container_append_aux(w->container, record->bytes, size, err);
	return container_append(w->container, record->bytes, size, err);
}

bool writer_add_record(struct writer *w, const struct record *record, struct reel_error *err)
{
	if (unlikely(record->payload_size || record->size > RECORD_MAX_SIZE))
		return add_long_record(w, record, err);
	if (unlikely(!w->filling || w->filling->size + record->size > w->options.block_size) &&
	    !(submit_block(w, err) && (w->filling = pool_take(w->pool, err))))
		return false;
	memcpy(w->filling->data + w->filling->size, record->bytes, record->size);
	w->filling->size += record->size;
	return true;
}

bool writer_finish(struct writer *w, struct reel_error *err)
{
	if (!flush_records(w, err))
		return false;
	if (w->compressed_size)
		container_set_ratio(w->container, w->original_size / w->compressed_size);
	return container_finish(w->container, err);
}
