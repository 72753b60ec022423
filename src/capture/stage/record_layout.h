/* How a plan's records look as the kernel writes them, and as the file will hold them. */
#pragma once

#include "base/map.h"
#include "capture/source/counters.h"
#include "format/encode.h"
#include "format/event.h"

struct record_layout {
	const struct event_plan *plan;
	const struct aux_tracing *aux; /* or NULL */
	size_t count;		       /* of listed events */
	struct event *opened;	       /* only their attrs and indexes are set */
	struct event *written;	       /* with names and ids too */
	struct map event_of_id;
	/* There are more ids than the file can list, so each event's records must take its first.
	 */
	bool merges_ids;
	size_t time_offset; /* in every sample; 0 if some have no time */
};

bool record_layout_init(struct record_layout *layout, const struct counter_set *counters,
			struct reel_error *err);
void record_layout_free(struct record_layout *layout);

/* Where the record keeps its id, or NULL. */
uint8_t *record_layout_id_field(const struct record_layout *layout, const struct record *record);
/* The opened event of a record from a sample ring. */
const struct event *record_layout_event_of(const struct record_layout *layout,
					   const struct record *record);
/* A trailer for a record of our own making, with time 0. */
struct sample_id record_layout_sample_id(const struct record_layout *layout, size_t event);

/* Sideband moves through the recorder with the trailer of a sideband ring. */
uint64_t sideband_time(const struct record *record);
/* Puts such records as the first event's. */
void put_sideband(struct buffer *out, const struct record_layout *layout, const uint8_t *records,
		  size_t size);
