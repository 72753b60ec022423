/* Totals the losses that a recording reports. A zeroed struct means no loss. */
#pragma once

#include "format/ext_record.h"
#include "format/sideband.h"

struct loss {
	uint64_t in_rings;  /* from LOST records, written when a ring overflows */
	uint64_t in_events; /* from LOST_SAMPLES records, usually written at exit */
	uint64_t sideband;  /* from our extension records */
};

/* Ignores records that do not report a loss. */
static inline void loss_add(struct loss *loss, const struct record *record)
{
	const uint16_t dropped_by_filter = 1 << 15;
	struct ext_record ext;
	uint64_t count;

	if (record->type == RECORD_LOST && lost_decode(record, &count))
		loss->in_rings += count;
	else if (record->type == RECORD_LOST_SAMPLES && !(record->misc & dropped_by_filter) &&
		 lost_decode(record, &count))
		loss->in_events += count;
	else if (ext_record_decode(record, &ext) && ext.kind == EXT_LOST_SIDEBAND)
		loss->sideband += take_u64(&ext.body);
}

/* LOST and LOST_SAMPLES records count the same losses, and either kind may miss some. */
static inline uint64_t lost_samples(const struct loss *loss)
{
	return MAX(loss->in_rings, loss->in_events);
}
