/* The layout of an event plan's records, both as the kernel writes them and as the file stores
 * them. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "capture/source/counters.h"
#include "format/encode.h"
#include "format/event.h"

/* Marks a sample that was unwound in its ring, and so is in its written layout already. */
#define MISC_UNWOUND PERF_RECORD_MISC_EXT_RESERVED

static inline bool is_unwound_sample(const struct record *record)
{
	return record->type == RECORD_SAMPLE && record->misc & MISC_UNWOUND;
}

struct record_layout {
	const struct event_plan *plan;
	const struct aux_tracing *aux; /* or NULL */
	struct clock_log *clock_log;
	size_t count;	       /* the number of listed events */
	struct event *opened;  /* only their attrs and indexes are set */
	struct event *written; /* with names and ids too */
	struct map event_of_id;
	bool reads_counters; /* some samples have PERF_SAMPLE_READ */
	/* For each counter that was opened during the recording, the listed id that it goes by. */
	struct map listed_ids;
	/* By listed id, for the CPU-wide counters that samples read. Only the thread that drains a
	 * counter's ring changes its entry. */
	struct map running_totals;
	struct arena totals;
	/* The file cannot list every id, so each record's id is replaced by its event's first
	 * id. */
	bool merges_ids;
	/* The time's offset in every sample, or 0 if some samples have no time. */
	size_t time_offset;
};

bool record_layout_init(struct record_layout *layout, const struct counter_set *counters,
			struct reel_error *err);
void record_layout_free(struct record_layout *layout);

/* Returns the address of the record's PERF_SAMPLE_IDENTIFIER, or NULL. */
uint8_t *record_layout_id_field(const struct record_layout *layout, const struct record *record);
/* Returns the event of a record from a sample ring: as opened, unless it is unwound already. */
const struct event *record_layout_event_of(const struct record_layout *layout,
					   const struct record *record);
/* Returns a sample_id, with time 0, for a synthesized record of the event. */
struct sample_id record_layout_sample_id(const struct record_layout *layout, size_t event);

/* These four are for counters that are opened during the recording. Only the record loop calls the
 * first three, and never during a drain. */

/* Returns a listed id that a new counter may go by, or 0 if there is none. */
uint64_t record_layout_spare_id(const struct record_layout *layout, size_t event, int cpu);
bool record_layout_add_id(struct record_layout *layout, const struct counter *counter,
			  struct reel_error *err);
void record_layout_forget_id(struct record_layout *layout, uint64_t id);
/* Makes those counters' records look as if they came from listed ones. */
void record_layout_translate(const struct record_layout *layout, uint8_t *records, size_t size);

/* Returns the time of a sideband record. Inside the recorder, its sample_id has SIDEBAND_FIELDS. */
uint64_t sideband_time(const struct record *record);
/* Appends a copy of such a record, with another time. */
void put_sideband_at(struct buffer *out, const struct record *record, uint64_t time);
/* Appends sideband records, converting their sample_id to the first event's layout. */
void put_sideband(struct buffer *out, const struct record_layout *layout, const uint8_t *records,
		  size_t size);
