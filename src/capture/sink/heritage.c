#include "capture/sink/heritage.h"

#include "capture/records.h"
#include "process/replay.h"

void heritage_init(struct heritage *heritage, const struct layout *layout)
{
	*heritage = (struct heritage){ .layout = layout };
	process_table_init(&heritage->table, NULL);
}

static bool end_round(struct heritage *h, struct reel_error *err)
{
	struct buffer settled = h->last_round;
	struct task_record exit;

	records_for (record, settled.data, settled.size) {
		record.time = sideband_time(&record);
		if (!process_table_apply(&h->table, &record, err))
			return false;
		if (record.type == RECORD_EXIT && task_decode(&record, &exit))
			sleepers_forget(&h->sleepers, exit.tid);
	}
	/* No sample is looked up in this table, and a replay skips the threads that await reaping.
	 */
	process_table_reap(&h->table, UINT64_MAX);
	h->last_round = h->this_round;
	h->this_round = settled;
	h->this_round.size = 0;
	h->round_end_time = h->newest_time;
	return true;
}

bool heritage_absorb(struct heritage *h, const struct parcel *parcel, struct reel_error *err)
{
	h->has_past = true;
	h->newest_time = MAX(h->newest_time, parcel->clock_time ?: parcel->tally.last_time);
	put_bytes(&h->this_round, parcel->sideband.data, parcel->sideband.size);
	return buffer_check(&h->this_round, err) &&
	       sleepers_note(&h->sleepers, h->layout, parcel->sleepers.data, parcel->sleepers.size,
			     err) &&
	       (!parcel->end || end_round(h, err));
}

/* Only what names later samples: an EXIT, say, would be counted twice. */
static void repeat_sideband(const struct buffer *sideband, struct buffer *out)
{
	records_for (record, sideband->data, sideband->size)
		if (record.type == RECORD_MMAP || record.type == RECORD_MMAP2 ||
		    record.type == RECORD_COMM || record.type == RECORD_FORK ||
		    record.type == RECORD_KSYMBOL)
			put_bytes(out, record.bytes, record.size);
}

void heritage_put(const struct heritage *h, struct buffer *sideband, struct buffer *records)
{
	const struct plan *plan = h->layout->plan;

	if (!h->has_past)
		return;
	process_table_replay(&h->table,
			     &(struct sample_id){ &plan->events.items[plan->sideband].attr },
			     sideband);
	repeat_sideband(&h->last_round, sideband);
	repeat_sideband(&h->this_round, sideband);
	put_empty_record(sideband, RECORD_FINISHED_INIT);
	sleepers_put_blocked(&h->sleepers, h->round_end_time, records);
}

void heritage_free(struct heritage *h)
{
	process_table_free(&h->table);
	buffer_free(&h->last_round);
	buffer_free(&h->this_round);
	sleepers_free(&h->sleepers);
}
