#include "capture/stage/coalescer.h"

static void reset(struct chunk_coalescer *c)
{
	buffer_reuse(&c->plain);
	buffer_reuse(&c->joined.packed);
	buffer_reuse(&c->joined.sideband);
	buffer_reuse(&c->joined.offcpu_records);
	c->joined.stats = (struct chunk_stats){ 0 };
}

bool coalesce(struct chunk_coalescer *c, const struct record_chunk *chunk,
	      const struct record_chunk **ready, struct reel_error *err)
{
	struct record_chunk *joined = &c->joined;
	struct cursor bytes = record_chunk_bytes(chunk);

	if (c->is_complete)
		reset(c);
	c->is_complete = chunk->end >= ROUND_IS_DUE ||
			 (chunk->end && c->plain.size + bytes.size >= c->min_bytes);
	if (c->plain.size || !c->is_complete) {
		put_bytes(&c->plain, bytes.data, bytes.size);
		bytes = cursor_over(c->plain.data, c->plain.size, false);
	}
	put_bytes(&joined->sideband, chunk->sideband.data, chunk->sideband.size);
	put_bytes(&joined->offcpu_records, chunk->offcpu_records.data, chunk->offcpu_records.size);
	chunk_stats_add(&joined->stats, &chunk->stats);
	joined->end = chunk->end;
	joined->clock_time = chunk->clock_time;
	if (!buffer_check(&c->plain, err) || !buffer_check(&joined->sideband, err) ||
	    !buffer_check(&joined->offcpu_records, err))
		return false;

	*ready = c->is_complete ? joined : NULL;
	if (!c->is_complete)
		return true;
	bool ok = compress_records(&c->compressor, bytes.data, bytes.size, &joined->packed, err);

	joined->stats.packed_bytes = joined->packed.size;
	return ok;
}

void coalescer_free(struct chunk_coalescer *c)
{
	compressor_free(&c->compressor);
	buffer_free(&c->plain);
	buffer_free(&c->joined.packed);
	buffer_free(&c->joined.sideband);
	buffer_free(&c->joined.offcpu_records);
}
