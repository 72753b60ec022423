#include "capture/stage/packer.h"

#include "capture/records.h"
#include "capture/stage/live_unwind.h"
#include "capture/stage/sleepers.h"
#include "stream/write/compressor.h"

struct workbench {
	struct compressor compressor;
	struct unwinder *unwinder;
	struct buffer rewritten;
};

struct packer {
	struct packer_options options;
	bool edits_records;
	struct workbench benches[];
};

struct packer *packer_new(const struct packer_options *options, struct reel_error *err)
{
	struct packer *p = allocate(1, sizeof *p + options->workers * sizeof *p->benches, err);
	const struct layout *layout = options->layout;

	if (!p)
		return NULL;
	p->options = *options;
	p->edits_records = layout->merges_ids;
	for (size_t i = 0; i < layout->count; i++)
		p->edits_records |= layout->opened[i].attr.sample_stack_user != 0;
	for (unsigned i = 0; i < options->workers; i++) {
		p->benches[i].compressor.level = options->level;
		if (options->history && !(p->benches[i].unwinder = unwinder_new(err))) {
			packer_free(p);
			return NULL;
		}
	}
	return p;
}

void packer_free(struct packer *p)
{
	for (unsigned i = 0; p && i < p->options.workers; i++) {
		compressor_free(&p->benches[i].compressor);
		unwinder_free(p->benches[i].unwinder);
		buffer_free(&p->benches[i].rewritten);
	}
	free(p);
}

static void count_records(const struct block *block, size_t time_offset, struct tally *tally)
{
	uint64_t samples = 0, first = UINT64_MAX, last = 0, lost;

	for (size_t at = 0; at < block->size; at += record_at(block->data + at).size) {
		uint32_t type = record_at(block->data + at).type;

		if (likely(type == RECORD_SAMPLE)) {
			uint64_t time = load_u64(block->data + at + time_offset, false);

			samples++;
			first = MIN(first, time);
			last = MAX(last, time);
		} else if (type == RECORD_LOST || type == RECORD_LOST_SAMPLES) {
			struct record record = record_at(block->data + at);

			tally->lost += lost_decode(&record, &lost) ? lost : 0;
		} else {
			tally->throttles += type == RECORD_THROTTLE;
		}
	}
	tally->samples = samples;
	if (samples && time_offset) {
		tally->first_time = first;
		tally->last_time = last;
	}
}

static void merge_id(const struct layout *layout, const struct record *record)
{
	uint8_t *id = layout_id_field(layout, record);

	if (id)
		store_u64(id, layout_sample_id(layout, record->event->index).id, false);
}

/* Edits in place; with live unwinding, also puts every record into bench->rewritten. */
static void edit_record(const struct packer *p, struct workbench *bench, struct record *record,
			struct tally *tally)
{
	const struct layout *layout = p->options.layout;
	struct sample sample;

	record->event = layout_event_of(layout, record);
	if (layout->merges_ids)
		merge_id(layout, record);
	bool has_stack = record->type == RECORD_SAMPLE && record->event->attr.sample_stack_user &&
			 sample_decode(record, &sample);

	if (has_stack && layout->plan->events.items[record->event->index].unwinds_live) {
		tally->truncated_stacks +=
			unwind_live(&bench->rewritten, record, &sample, bench->unwinder,
				    p->options.history) != STACK_COMPLETE;
		return;
	}
	/* Past the copy lies whatever the ring held before, which would only compress badly. */
	if (has_stack && sample.stack_size < sample.stack_capacity)
		memset((uint8_t *)sample.stack + sample.stack_size, 0,
		       sample.stack_capacity - sample.stack_size);
	if (bench->unwinder)
		put_bytes(&bench->rewritten, record->bytes, record->size);
}

static bool summarize_sleepers(const struct layout *layout, struct cursor records,
			       struct buffer *out, struct reel_error *err)
{
	SCOPED(sleepers_free) struct sleepers sleepers = { 0 };

	if (!sleepers_note(&sleepers, layout, records.data, records.size, err))
		return false;
	sleepers_put_all(&sleepers, out);
	return buffer_check(out, err);
}

bool packer_pack(struct packer *p, unsigned worker, struct parcel *parcel, struct reel_error *err)
{
	const struct layout *layout = p->options.layout;
	struct workbench *bench = &p->benches[worker];
	const struct block *block = parcel->records;
	bool is_rewritten = !block || bench->unwinder;

	bench->rewritten.size = 0;
	if (block) {
		count_records(block, layout->time_offset, &parcel->tally);
		records_for (record, block->data, p->edits_records ? block->size : 0)
			edit_record(p, bench, &record, &parcel->tally);
	} else {
		put_sideband(&bench->rewritten, layout, parcel->sideband.data,
			     parcel->sideband.size);
	}
	struct cursor written =
		is_rewritten ? cursor_over(bench->rewritten.data, bench->rewritten.size, false)
			     : parcel_bytes(parcel);

	if (!buffer_check(&bench->rewritten, err) ||
	    (p->options.notes_sleepers &&
	     !summarize_sleepers(layout, written, &parcel->sleepers, err)))
		return false;
	if (p->options.level &&
	    !compress_records(&bench->compressor, written.data, written.size, &parcel->packed, err))
		return false;
	if (!p->options.level && is_rewritten)
		put_bytes(&parcel->packed, written.data, written.size);
	/* Spent, so it need not wait for the disk. */
	if (parcel->packed.size)
		block_put(MOVE(parcel->records));
	parcel->tally.original_bytes = written.size;
	parcel->tally.packed_bytes = parcel_bytes(parcel).size;
	return buffer_check(&parcel->packed, err);
}
