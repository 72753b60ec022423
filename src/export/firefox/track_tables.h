/* The rows of one track's tables. The profile numbers its stacks, frames and functions once for all
 * tracks, and the format has each track number its own. */
#pragma once

#include "export/firefox/track.h"

/* The rows are things that the profile has numbered. */
struct track_table {
	id_list rows;
	id_list *row_by_id; /* see track_scratch */
};

struct track_tables {
	const struct track_context *context;
	const struct profile *profile;
	const struct profile_event *event; /* of its samples; or NULL */
	struct json *j;
	const struct part_queue *queue;
	struct track_table stacks, frames;
	struct track_table functions; /* of the context's index */
	struct track_table resources; /* DSOs */
	struct track_table events;    /* of markers */
	ARRAY(uint8_t) categories;    /* by frame row */
	id_list resource_by_function; /* by function row: a resource row plus one, or 0 */
	id_list callers;	      /* scratch */
};

/* All of these return false when memory runs out. */
bool track_tables_init(struct track_tables *t, struct track_scratch *scratch);
/* Each needs the rows of the one before. The first also turns track->sample_stacks into rows. */
bool number_stacks(struct track_tables *t, struct track *track);
bool number_frames(struct track_tables *t);
bool number_functions(struct track_tables *t);
bool number_events(struct track_tables *t, const struct track *track);
void track_tables_free(struct track_tables *t);

/* UINT32_MAX if the table has no row for it. */
static inline uint32_t table_row(const struct track_table *table, uint32_t id)
{
	return table->row_by_id->items[id] - 1;
}

static inline const struct profile_sample *sample_at(const struct track_tables *t, uint32_t id)
{
	return &t->profile->samples.items[id];
}

static inline struct track_row row_of_sample(const struct track_tables *t, uint32_t id)
{
	return t->context->rows.items[sample_at(t, id)->row];
}

static inline uint32_t event_of_sample(const struct track_tables *t, uint32_t id)
{
	return profile_labels_of(t->profile, &t->profile->rows.items[sample_at(t, id)->row])->event;
}

static inline bool marker_has_stack(const struct track_tables *t, uint32_t id)
{
	return t->profile->events.items[event_of_sample(t, id)].has_stacks;
}

static inline struct stack_node node_of(const struct track_tables *t, uint32_t stack)
{
	return t->profile->stacks.nodes.items[stack];
}

static inline uint32_t function_of_frame(const struct track_tables *t, uint32_t frame)
{
	return t->context->functions.by_frame.items[frame] - 1;
}

static inline bool has_library(const struct track_tables *t, uint32_t dso)
{
	return t->context->library_by_dso.items[dso];
}
