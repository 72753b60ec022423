#include "view/summary.h"

#include <inttypes.h>

#include "view/fields.h"

bool summary_add_other(struct summary *summary, const struct record *record, struct reel_error *err)
{
	union map_value *count = map_insert(&summary->other_records, record->type);
	const struct event *event = record->event;

	if (!count || (event && !array_extend(&summary->events, (size_t)event->index + 1)))
		return fail_no_memory(err);
	count->number++;
	loss_add(&summary->loss, record);
	if (event)
		loss_add(&summary->events.items[event->index].loss, record);
	return record->type != RECORD_MMAP2 ||
	       build_id_set_add_mapping(&summary->mapped_ids, record, err);
}

static int compare_types(const void *a, const void *b)
{
	return COMPARE(((const struct type_count *)a)->type, ((const struct type_count *)b)->type);
}

static bool add_type(struct summary *summary, uint32_t type, uint64_t count)
{
	summary->records += count;
	return !count ||
	       array_push(&summary->types, (struct type_count){ .type = type, .count = count });
}

static bool add_build_ids(struct summary *summary, const struct build_id_set *more,
			  struct reel_error *err)
{
	array_for (entry, more)
		if (!build_id_set_add(&summary->build_ids, entry, err))
			return false;
	return true;
}

bool summary_finish(struct summary *summary, const struct metadata *metadata,
		    struct reel_error *err)
{
	bool ok = array_extend(&summary->events, metadata->events.count) &&
		  add_type(summary, RECORD_SAMPLE, summary->samples);

	map_for (entry, &summary->other_records)
		ok = ok && add_type(summary, entry->key, entry->value.number);
	if (!ok)
		return fail_no_memory(err);
	array_sort(&summary->types, compare_types);
	return add_build_ids(summary, &metadata->build_ids, err) &&
	       add_build_ids(summary, &summary->mapped_ids, err);
}

void summary_free(struct summary *summary)
{
	array_free(&summary->events);
	array_free(&summary->types);
	map_free(&summary->other_records);
	build_id_set_free(&summary->mapped_ids);
	build_id_set_free(&summary->build_ids);
}

static void put_count(struct buffer *b, const char *name, uint64_t count, uint64_t total)
{
	put_format(b, "%20s events: %10" PRIu64, name, count);
	if (total)
		put_format(b, "  (%4.1f%%)", 100.0 * count / total);
	put_u8(b, '\n');
}

void put_summary_stats(struct buffer *b, const struct summary *summary,
		       const struct metadata *metadata)
{
	put_text(b, "\nAggregated stats:\n");
	put_count(b, "TOTAL", summary->records, 0);
	array_for (type, &summary->types)
		put_count(b, describe_record_type(type->type).text, type->count, summary->records);
	array_for (event, &metadata->events) {
		const struct event_summary *counts = &summary->events.items[(*event)->index];
		uint64_t lost = lost_samples(&counts->loss);

		if (!counts->samples && !lost)
			continue;
		put_name(b, (*event)->name);
		put_text(b, " stats:\n");
		put_count(b, "SAMPLE", counts->samples, 0);
		if (lost)
			put_count(b, "LOST_SAMPLES", lost, 0);
	}
}
