/* The profile: samples summed by stack and labels. Every view that shows totals reads one.
 *
 * It is a value that owns all its strings, and knows nothing of perf.data. Each table numbers its
 * entries in order of arrival, so merging two profiles gives the profile that adding their samples
 * in turn would. Not thread-safe while it changes. Zeroed means empty. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/wall_span.h"
#include "profile/code.h"
#include "profile/labels.h"
#include "profile/stack_table.h"

struct amount {
	uint64_t weight, samples;
};

static inline void amount_add(struct amount *total, struct amount more)
{
	total->weight += more.weight;
	total->samples += more.samples;
}

static inline struct amount amount_minus(struct amount whole, struct amount part)
{
	return (struct amount){ whole.weight - part.weight, whole.samples - part.samples };
}

/* Which of a thread's time a weight in nanoseconds stands for. */
enum time_kind { TIME_CPU, TIME_OFF, TIME_WALL };

enum event_origin {
	EVENT_RECORDED,
	EVENT_PPROF,  /* the name is a pprof sample type */
	EVENT_FOLDED, /* nothing says what the counts are */
};

struct profile_event {
	/* These identify it. An input may have several events of one name. */
	const char *name;
	uint32_t nth;
	enum time_kind time_kind;

	enum event_origin origin;
	const char *unit; /* of an imported weight that is neither time nor a count; else NULL */
	bool weighs_time; /* its weights are nanoseconds */
	bool is_selected; /* else a filter left it out, or it is a dummy */
	bool has_stacks;  /* else each stack is one location */
	bool is_tracepoint;
	uint64_t frequency; /* in samples a second; 0 if it has a fixed period */
	/* Recorded events that count the same thing have the same pair, whatever their names. */
	uint64_t type, config;

	struct amount total;
	/* What filters on threads, DSOs and symbols left out. perf counts it in its percentages. */
	struct amount hidden;
};

static inline const char *profile_event_unit(const struct profile_event *event)
{
	return event->weighs_time ? "nanoseconds" : event->unit ?: "count";
}

struct profile_row {
	uint32_t stack;
	/* The innermost frame at the sampled ip. It is the stack's innermost too, unless the
	 * callchain was taken a little after the ip. */
	uint32_t leaf;
	uint32_t labels;
	struct amount amount; /* at least one sample */
	double variance;      /* of the weight, as an estimate from sampling */
};

/* One sample, in a profile that keeps a timeline. */
struct profile_sample {
	uint64_t time; /* of a wait: its end, so it began `weight` earlier */
	uint64_t weight;
	uint32_t row;
	uint32_t fields; /* see profile/fields.h; PROFILE_NONE if it has none */
};

/* What a timeline shows of a thread apart from its samples. */
struct profile_task {
	int32_t pid, tid;
	const char *comm, *cmdline; /* its last; either may be NULL */
	uint64_t start, end;	    /* 0 if they lie outside the recording */
};

/* Where a profile came from. The strings are the first input's, and may be NULL. */
struct profile_origin {
	const char *input, *command, *host;
	struct wall_extent wall; /* of the samples */
	struct wall_extent seen; /* of imported files, also those that lay outside the span */
	uint64_t first_time, last_time; /* of the samples, on their own clock */
	uint64_t interval; /* if not 0, rows have LABEL_TOD, in multiples of this, for a timeline */
	uint64_t lost;
	uint64_t id; /* if its only input is a summary; else 0 */
};

struct profile {
	struct intern strings;
	ARRAY(struct profile_dso) dsos;
	ARRAY(struct profile_function) functions;
	ARRAY(struct profile_frame) frames;
	struct stack_table stacks;
	ARRAY(struct profile_event) events;
	struct intern label_sets;
	ARRAY(struct profile_row) rows;
	struct amount total;
	struct profile_origin origin;

	/* The timeline, if it was asked for. It is in time order within each input. */
	ARRAY(struct profile_sample) samples;
	struct intern schemas;
	ARRAY(struct profile_fields) fields;
	struct arena field_values;
	ARRAY(struct profile_task) tasks; /* also those that have no sample */
	struct map task_by_ids;

	/* These find an entry by its contents. */
	struct intern dso_keys, function_keys, event_keys, skid_keys;
	struct map locations;  /* by hash: the first frame's id plus one */
	size_t indexed_frames; /* the later ones were appended, and are not yet in that map */
	/* Both hold a row's id plus one. Most stacks have one row, and need no map entry. */
	id_list first_row_by_stack;
	struct map later_rows;
	bool is_frozen;
};

#define SCOPED_PROFILE SCOPED(profile_free) struct profile

/* Leaves it empty. */
void profile_free(struct profile *profile);

/* Each profile_add_* copies what it is given, and returns the id of the equal entry, which is added
 * if new. When memory runs out it returns PROFILE_NONE, and the profile can only be freed. */

/* The profile's one copy, so equal strings are equal pointers. NULL when memory runs out. */
static inline const char *profile_string(struct profile *profile, const char *string)
{
	return intern_string(&profile->strings, string);
}

uint32_t profile_add_dso(struct profile *profile, const struct profile_dso *given);
uint32_t profile_add_function(struct profile *profile, const struct profile_function *given);
/* The frames are innermost first, and their inline_depth is set here. They must not be the
 * profile's own. Returns the first one's id. */
uint32_t profile_add_location(struct profile *profile, const struct profile_frame *given,
			      size_t count);
/* The same, but faster, for a location that the profile is known not to have. */
uint32_t profile_append_location(struct profile *profile, const struct profile_frame *given,
				 size_t count);
/* The totals of `given` are ignored. */
uint32_t profile_add_event(struct profile *profile, const struct profile_event *given);
/* At most MAX_LABELS, in any order. */
uint32_t profile_add_labels(struct profile *profile, uint32_t event, const struct label *labels,
			    size_t count);
/* Adds the amount and the variance to the row with this stack, leaf and labels, and to the totals.
 */
uint32_t profile_add_row(struct profile *profile, const struct profile_row *given);
/* Hints that such a row will be added soon. */
void profile_prefetch_row(const struct profile *profile, uint32_t stack, uint32_t labels);
/* Adds what is not NULL or zero in `news` to what is known of that thread. */
bool profile_add_task(struct profile *profile, const struct profile_task *news);
/* NULL if nothing is known of it. */
const struct profile_task *profile_find_task(const struct profile *profile, int32_t pid,
					     int32_t tid);

/* Fails if the profile has this event in another unit, so that their weights cannot be added. */
bool profile_check_unit(const struct profile *profile, const struct profile_event *event,
			struct reel_error *err);

/* Adds all of `from` after what `into` has, and frees `from`. */
bool profile_merge(struct profile *into, struct profile *from, struct reel_error *err);
/* Removes every row, and returns their array for the caller to free. */
struct profile_row *profile_take_rows(struct profile *profile);
/* Frees what only adding needs. Nothing may be added afterwards. */
void profile_freeze(struct profile *profile);

/* The variance of a weight that sampling gave: each sample stands for `weight / samples` events.
 * With a period of one, every event was counted, and it is zero. */
static inline double sampling_variance(struct amount amount)
{
	double weight = amount.weight;

	return amount.weight > amount.samples ? weight * (weight / amount.samples - 1) : 0;
}

static inline const struct profile_frame *profile_frame(const struct profile *profile, uint32_t id)
{
	return &profile->frames.items[id];
}

static inline const struct profile_dso *profile_dso_of(const struct profile *profile,
						       const struct profile_frame *frame)
{
	return &profile->dsos.items[frame->dso];
}

/* NULL if the frame has no symbol. */
static inline const struct profile_function *profile_function_of(const struct profile *profile,
								 const struct profile_frame *frame)
{
	return frame->function == PROFILE_NONE ? NULL : &profile->functions.items[frame->function];
}

/* A run-time address that lies within the DSO's start and end. */
static inline uint64_t profile_address_of(const struct profile *profile,
					  const struct profile_frame *frame)
{
	return frame->offset + profile_dso_of(profile, frame)->bias;
}

static inline const struct label_set *profile_labels_of(const struct profile *profile,
							const struct profile_row *row)
{
	return label_set_at(&profile->label_sets, row->labels);
}

static inline void profile_add_to_row(struct profile *profile, uint32_t id, struct amount amount,
				      double variance)
{
	struct profile_row *row = &profile->rows.items[id];

	amount_add(&row->amount, amount);
	row->variance += variance;
	amount_add(&profile->events.items[profile_labels_of(profile, row)->event].total, amount);
	amount_add(&profile->total, amount);
}

/* The frame that owns a row's self time. As in perf, it is the real function at the sampled ip,
 * even where another was inlined into it. */
static inline uint32_t profile_self_frame(const struct profile *profile,
					  const struct profile_row *row)
{
	return row->leaf + profile_frame(profile, row->leaf)->inline_depth;
}
