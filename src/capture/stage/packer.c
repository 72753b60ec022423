#include "capture/stage/packer.h"

#include "capture/records.h"
#include "capture/stage/live_unwind.h"
#include "capture/stage/offcpu_tracker.h"
#include "stream/write/compressor.h"

struct packer_worker {
	struct compressor compressor;
	struct unwinder *unwinder;
	struct buffer rewritten;
};

struct chunk_packer {
	struct packer_options options;
	bool edits_records;
	struct packer_worker locals[];
};

struct chunk_packer *packer_new(const struct packer_options *options, struct reel_error *err)
{
	struct chunk_packer *p = allocate(1, sizeof *p + options->workers * sizeof *p->locals, err);
	const struct record_layout *layout = options->layout;

	if (!p)
		return NULL;
	p->options = *options;
	p->edits_records = layout->merges_ids;
	for (size_t i = 0; i < layout->count; i++)
		p->edits_records |= layout->opened[i].attr.sample_stack_user != 0;
	for (unsigned i = 0; i < options->workers; i++) {
		p->locals[i].compressor.level = options->level;
		if (options->history && !(p->locals[i].unwinder = unwinder_new(err))) {
			packer_free(p);
			return NULL;
		}
	}
	return p;
}

void packer_free(struct chunk_packer *p)
{
	for (unsigned i = 0; p && i < p->options.workers; i++) {
		compressor_free(&p->locals[i].compressor);
		unwinder_free(p->locals[i].unwinder);
		buffer_free(&p->locals[i].rewritten);
	}
	free(p);
}

static void count_records(const struct block *block, size_t time_offset, struct chunk_stats *stats)
{
	uint64_t samples = 0, first = UINT64_MAX, last = 0, lost;

	for (const uint8_t *at = block->data, *end = at + block->size; at < end;) {
		struct record record = record_at(at);

		prefetch_later_records(at, record.size);
		if (unlikely(record.type != RECORD_SAMPLE)) {
			if (record.type == RECORD_LOST || record.type == RECORD_LOST_SAMPLES)
				stats->lost += lost_decode(&record, &lost) ? lost : 0;
			stats->throttles += record.type == RECORD_THROTTLE;
			at += record.size;
			continue;
		}
		/* While the headers are equal, no step has to wait for the one before. */
		const uint64_t header = load_u64(at, false);

		do {
			uint64_t time = load_u64(at + time_offset, false);

			samples++;
			first = MIN(first, time);
			last = MAX(last, time);
		} while ((at += record.size) < end && load_u64(at, false) == header);
	}
	stats->samples = samples;
	if (samples && time_offset) {
		stats->first_time = first;
		stats->last_time = last;
	}
}

static bool note_sampled_pids(const struct packer_options *options, const struct block *block,
			      struct reel_error *err)
{
	struct sample sample;
	int32_t last = 0;

	records_for (record, block->data, block->size) {
		if (record.type != RECORD_SAMPLE)
			continue;
		record.event = record_layout_event_of(options->layout, &record);
		if (options->layout->plan->events.items[record.event->index].offcpu_role ==
			    OFFCPU_WAKEUP ||
		    !sample_decode(&record, &sample) || sample.pid == last)
			continue;
		last = sample.pid;
		if (!cgroup_filter_add_sampled(options->cgroups, last))
			return fail_no_memory(err);
	}
	return true;
}

static void merge_id(const struct record_layout *layout, const struct record *record)
{
	uint8_t *id = record_layout_id_field(layout, record);

	if (id)
		store_u64(id, record_layout_sample_id(layout, record->event->index).id, false);
}

/* Edits the record in place. Returns true, and decodes it, if it is still to be unwound. */
static bool edit_record(const struct record_layout *layout, struct record *record,
			struct sample *sample)
{
	record->event = record_layout_event_of(layout, record);
	if (layout->merges_ids)
		merge_id(layout, record);
	if (is_unwound_sample(record)) {
		store_u16(record_editable(record) + offsetof(struct perf_event_header, misc),
			  record->misc & ~MISC_UNWOUND, false);
		return false;
	}
	if (record->type != RECORD_SAMPLE || !record->event->attr.sample_stack_user ||
	    !sample_decode(record, sample))
		return false;
	if (layout->plan->events.items[record->event->index].unwinds_live)
		return true;
	/* Zero the stale ring data after the stack dump, which would compress badly. */
	if (sample->stack_size < sample->stack_capacity)
		memset((uint8_t *)sample->stack + sample->stack_size, 0,
		       sample->stack_capacity - sample->stack_size);
	return false;
}

/* Unwinding changes a record's size, so the block is copied to local->rewritten up to the last
 * record that needed it. Returns where the rest starts. */
static size_t edit_records(const struct chunk_packer *p, struct packer_worker *local,
			   const struct block *block, struct chunk_stats *stats)
{
	const struct record_layout *layout = p->options.layout;
	const struct live_context context = { .unwinder = local->unwinder,
					      .history = p->options.history,
					      .jitdumps = p->options.jitdumps,
					      .python = p->options.python,
					      .newest_time = stats->last_time };
	const uint8_t *rest = block->data;
	struct sample sample;

	records_for (record, block->data, block->size) {
		if (!edit_record(layout, &record, &sample))
			continue;
		put_bytes(&local->rewritten, rest, record.bytes - rest);
		stats->truncated_stacks +=
			unwind_live(&local->rewritten, &record, &sample, &context,
				    &layout->plan->events.items[record.event->index]) !=
			STACK_COMPLETE;
		rest = record.bytes + record.size;
	}
	return rest - block->data;
}

/* Leaves local->rewritten empty if the block can be written as it is. */
static bool prepare_block(const struct chunk_packer *p, struct packer_worker *local,
			  struct record_chunk *chunk, struct reel_error *err)
{
	const struct record_layout *layout = p->options.layout;
	struct block *block = chunk->records;
	SCOPED_BUFFER waker_names = { 0 };

	wakeup_filter_apply(p->options.wakeups, layout, block, &waker_names);
	if (p->options.cgroups && !note_sampled_pids(&p->options, block, err))
		return false;
	count_records(block, layout->time_offset, &chunk->stats);
	size_t rest = p->edits_records ? edit_records(p, local, block, &chunk->stats) : 0;

	if (rest || waker_names.size) {
		put_bytes(&local->rewritten, block->data + rest, block->size - rest);
		put_bytes(&local->rewritten, waker_names.data, waker_names.size);
	}
	return true;
}

static bool summarize_offcpu(const struct record_layout *layout, struct cursor records,
			     struct buffer *out, struct reel_error *err)
{
	SCOPED(offcpu_tracker_free) struct offcpu_tracker offcpu = { 0 };

	if (!offcpu_tracker_update(&offcpu, layout, records.data, records.size, err))
		return false;
	offcpu_tracker_put_all(&offcpu, out);
	return buffer_check(out, err);
}

bool packer_pack(struct chunk_packer *p, unsigned worker, struct record_chunk *chunk,
		 struct reel_error *err)
{
	const struct record_layout *layout = p->options.layout;
	struct packer_worker *local = &p->locals[worker];

	assert(worker < p->options.workers && !(chunk->records && chunk->sideband.size));
	buffer_reuse(&local->rewritten);
	if (!chunk->records)
		put_sideband(&local->rewritten, layout, chunk->sideband.data, chunk->sideband.size);
	else if (!prepare_block(p, local, chunk, err))
		return false;
	bool is_rewritten = !chunk->records || local->rewritten.size;
	struct cursor written =
		is_rewritten ? cursor_over(local->rewritten.data, local->rewritten.size, false)
			     : record_chunk_bytes(chunk);

	if (!buffer_check(&local->rewritten, err) ||
	    (p->options.tracks_offcpu &&
	     !summarize_offcpu(layout, written, &chunk->offcpu_records, err)))
		return false;
	if (p->options.level &&
	    !compress_records(&local->compressor, written.data, written.size, &chunk->packed, err))
		return false;
	if (!p->options.level && is_rewritten)
		put_bytes(&chunk->packed, written.data, written.size);
	/* Return the block to the pool now, rather than after the write. */
	if (chunk->packed.size)
		block_put(MOVE(chunk->records));
	chunk->stats.original_bytes = written.size;
	chunk->stats.packed_bytes = record_chunk_bytes(chunk).size;
	return buffer_check(&chunk->packed, err);
}
