/* Adds up what a recording says was lost; zeroed means nothing. */
#pragma once

#include "format/ext_record.h"
#include "format/sideband.h"

struct loss {
	uint64_t in_rings;  /* by LOST records, written as it happened */
	uint64_t in_events; /* by LOST_SAMPLES records, most often written at exit */
	uint64_t sideband;  /* by our own marks */
};

/* Ignores records that tell of no loss. */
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

/* The two kinds of record describe the same losses, and either may miss some. */
static inline uint64_t lost_samples(const struct loss *loss)
{
	return MAX(loss->in_rings, loss->in_events);
}
