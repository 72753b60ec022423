#include "view/diff.h"

#include <inttypes.h>
#include <math.h>

#include "export/html/html.h"
#include "export/labels.h"
#include "export/spool.h"
#include "view/fields.h"

enum side { OLD, NEW, SIDE_COUNT };

/* A change is noise within this many standard errors. With two, one function in twenty would seem
 * to change between two runs of the same program. The page has the same rule. */
enum { NOISE_ERRORS = 3 };

/* The self weight of one function in one event of one profile. */
struct tally {
	uint32_t label, event;
	enum side side;
	uint64_t weight;
	double variance;
};

struct row {
	const struct label *label; /* NULL for the total */
	uint64_t weights[SIDE_COUNT];
	double variance; /* of the change */
};

typedef ARRAY(struct row) row_list;

struct diff {
	struct analysis *analyses[SIDE_COUNT];
	enum side reading;
	struct labels labels;
	ARRAY(struct tally) tallies;
	struct map after_by_key; /* an index plus one, for the profile being read */
	ARRAY(struct event_pair) pairs;
	struct html_page *page;
};

void diff_free(struct diff *diff)
{
	labels_free(&diff->labels);
	array_free(&diff->tallies);
	map_free(&diff->after_by_key);
	array_free(&diff->pairs);
	html_page_cleanup(&diff->page);
	free(diff);
}

static bool add_sample(void *context, const struct resolved_sample *sample, struct reel_error *err)
{
	struct diff *diff = context;
	uint32_t label = label_of(&diff->labels, sample->stack->leaf), event = sample->event->index;
	union map_value *after = map_insert(&diff->after_by_key, (uint64_t)event << 32 | label);

	if (label == INTERN_NONE || !after ||
	    (!after->number &&
	     !array_push(&diff->tallies, (struct tally){ label, event, diff->reading })))
		return fail_no_memory(err);
	after->number = after->number ?: diff->tallies.count;
	struct tally *tally = &diff->tallies.items[after->number - 1];
	double weight = sample->weight;

	/* One event in `weight` was sampled, so with a period of one there is no noise. Nor is
	 * there in a wait, which is measured. */
	tally->weight += sample->weight;
	if (sample->state == THREAD_RUNNING)
		tally->variance += weight * (weight - 1);
	return !diff->page || html_page_add(diff->page, sample, err);
}

static bool read_side(struct diff *diff, enum side side, struct reel_error *err)
{
	const struct profile_sink sink = {
		.context = diff,
		.leaf_only = !diff->page,
		.add = add_sample,
	};

	diff->reading = side;
	labels_forget_frames(&diff->labels);
	map_free(&diff->after_by_key);
	if (!analysis_read(diff->analyses[side], &sink, err))
		return false;
	if (diff->page)
		html_page_end_profile(diff->page, diff->analyses[side]);
	return true;
}

typedef bool event_test(const struct stream_event *a, const struct stream_event *b);

static bool have_one_name(const struct stream_event *a, const struct stream_event *b)
{
	return strcmp(a->name, b->name) == 0;
}

/* Recorders name an event differently, by its modifiers. A tracepoint's number differs by boot. */
static bool count_one_thing(const struct stream_event *a, const struct stream_event *b)
{
	return (a->weighs_time && b->weighs_time) ||
	       (a->attr.type != PERF_TYPE_TRACEPOINT && a->attr.type == b->attr.type &&
		a->attr.config == b->attr.config);
}

static bool is_single(const struct diff *diff, enum side side, const struct stream_event *event)
{
	array_for (pair, &diff->pairs)
		if (pair->sides[side] == event)
			return false;
	return event->is_selected || event->samples;
}

static bool pair_events(struct diff *diff, event_test *belong_together)
{
	for (size_t i = 0; i < analysis_event_count(diff->analyses[OLD]); i++) {
		const struct stream_event *old = analysis_event_at(diff->analyses[OLD], i);
		size_t count =
			is_single(diff, OLD, old) ? analysis_event_count(diff->analyses[NEW]) : 0;

		for (size_t j = 0; j < count; j++) {
			const struct stream_event *new = analysis_event_at(diff->analyses[NEW], j);

			if (!belong_together(old, new) || !is_single(diff, NEW, new))
				continue;
			if (!array_push(&diff->pairs, (struct event_pair){ { old, new } }))
				return false;
			break;
		}
	}
	return true;
}

static void warn_of_singles(const struct diff *diff, enum side side, const struct notices *notices)
{
	for (size_t i = 0; i < analysis_event_count(diff->analyses[side]); i++) {
		const struct stream_event *event = analysis_event_at(diff->analyses[side], i);

		if (is_single(diff, side, event))
			notify(notices, NOTICE_WARNING, "only the %s recording has the event %s",
			       side == OLD ? "old" : "new", event->name);
	}
}

/* Where no event has a sample, the first is left to say so. */
static void drop_empty_pairs(struct diff *diff)
{
	size_t kept = 0;

	array_for (pair, &diff->pairs)
		if (pair->sides[OLD]->samples || pair->sides[NEW]->samples)
			diff->pairs.items[kept++] = *pair;
	diff->pairs.count = kept ?: MIN(diff->pairs.count, 1);
}

struct diff *diff_read(struct analysis *old, struct analysis *new, bool with_page,
		       const struct notices *notices, struct reel_error *err)
{
	SCOPED(diff_cleanup) struct diff *diff = NEW(struct diff, err);

	if (!diff)
		return NULL;
	*diff = (struct diff){ { old, new }, .labels.match = MATCH_ACROSS_BUILDS };
	if ((with_page && !(diff->page = html_page_new(true, err))) || !read_side(diff, OLD, err) ||
	    !read_side(diff, NEW, err))
		return NULL;
	if (!pair_events(diff, have_one_name) || !pair_events(diff, count_one_thing)) {
		fail_no_memory(err);
		return NULL;
	}
	warn_of_singles(diff, OLD, notices);
	warn_of_singles(diff, NEW, notices);
	drop_empty_pairs(diff);
	if (diff->pairs.count)
		return MOVE(diff);
	fail(err, REEL_UNSUPPORTED, "the two recordings have no event in common");
	advise(err, "record both with the same -e");
	return NULL;
}

static uint64_t distance(const struct row *row)
{
	return MAX(row->weights[OLD], row->weights[NEW]) -
	       MIN(row->weights[OLD], row->weights[NEW]);
}

static double growth(uint64_t old, uint64_t new)
{
	if (!old)
		return new ? INFINITY : 0;
	return 100 * ((double)new - old) / old;
}

static int compare_rows(const void *first, const void *second)
{
	const struct row *a = first, *b = second;

	return COMPARE(distance(b), distance(a)) ?: COMPARE(b->weights[NEW], a->weights[NEW]) ?:
	       strcmp(a->label->name, b->label->name) ?: COMPARE(a->label, b->label);
}

static void add_to_row(struct row *row, const struct tally *tally)
{
	row->weights[tally->side] += tally->weight;
	row->variance += tally->variance;
}

/* The largest change comes first. */
static bool make_rows(const struct diff *diff, const struct event_pair *pair, row_list *rows,
		      struct row *total)
{
	size_t kept = 0;

	if (!array_extend(rows, diff->labels.all.count))
		return false;
	array_for (tally, &diff->tallies)
		if (tally->event == pair->sides[tally->side]->index) {
			rows->items[tally->label].label = &diff->labels.all.items[tally->label];
			add_to_row(&rows->items[tally->label], tally);
			add_to_row(total, tally);
		}
	array_for (row, rows)
		if (row->label)
			rows->items[kept++] = *row;
	rows->count = kept;
	array_sort(rows, compare_rows);
	return true;
}

struct layout {
	bool is_time;
	int amount_width, dso_width;
	struct row total;
};

static void put_amount(struct buffer *b, const struct layout *layout, const char *sign,
		       uint64_t amount)
{
	SCOPED_BUFFER text = { 0 };

	if (layout->is_time)
		put_format(&text, "%s%.2f", sign, (double)amount / NS_PER_MS);
	else
		put_format(&text, "%s%" PRIu64, sign, amount);
	put_format(b, "  %*s", layout->amount_width, buffer_string(&text));
}

static double share(const struct layout *layout, const struct row *row, enum side side)
{
	return 100.0 * row->weights[side] / (layout->total.weights[side] ?: 1);
}

static void put_row(struct buffer *b, const struct layout *layout, const struct row *row)
{
	uint64_t old = row->weights[OLD], new = row->weights[NEW];
	bool is_noise = distance(row) && distance(row) <= NOISE_ERRORS * sqrt(row->variance);

	put_amount(b, layout, "", old);
	put_amount(b, layout, "", new);
	put_amount(b, layout, new < old ? "-" : "+", distance(row));
	if (!old != !new)
		put_format(b, "  %9s", new ? "new" : "gone");
	else
		put_format(b, "  %+8.1f%%", growth(old, new));
	put_format(b, " %c  %8.2f%%  %8.2f%%  %+7.2f  ", is_noise ? '~' : ' ',
		   share(layout, row, OLD), share(layout, row, NEW),
		   share(layout, row, NEW) - share(layout, row, OLD));
	size_t start = b->size;

	put_name(b, row->label ? row->label->dso : "");
	put_repeated(b, ' ',
		     2 + layout->dso_width - MIN(b->size - start, (size_t)layout->dso_width));
	put_name(b, row->label ? row->label->name : "[total]");
	put_u8(b, '\n');
}

static void put_heading(struct buffer *b, const struct layout *layout,
			const struct event_pair *pair)
{
	int width = layout->amount_width;

	put_text(b, "# Event '");
	put_name(b, pair->sides[OLD]->name);
	if (!have_one_name(pair->sides[OLD], pair->sides[NEW])) {
		put_text(b, "' and '");
		put_name(b, pair->sides[NEW]->name);
	}
	put_format(b, "': self %s, from %" PRIu64 " old and %" PRIu64 " new samples\n",
		   layout->is_time ? "time in ms" : "counts", pair->sides[OLD]->samples,
		   pair->sides[NEW]->samples);
	put_text(b, "# A change marked ~ is within sampling noise.\n#\n");
	put_format(b, "# %*s  %*s  %*s  %9s    %9s  %9s  %7s  %-*s  Symbol\n", width, "Old", width,
		   "New", width, "Change", "Growth", "Old share", "New share", "Shift",
		   layout->dso_width, "Object");
}

static void measure(struct layout *layout, const row_list *rows)
{
	enum { SIGN_AND_DECIMALS = 4, MIN_WIDTH = 8, MAX_DSO_WIDTH = 24 };
	uint64_t max = MAX(layout->total.weights[OLD], layout->total.weights[NEW]);

	layout->amount_width = SIGN_AND_DECIMALS;
	for (max /= layout->is_time ? NS_PER_MS : 1; max; max /= 10)
		layout->amount_width++;
	layout->amount_width = MAX(layout->amount_width, MIN_WIDTH);
	layout->dso_width = MIN_WIDTH;
	array_for (row, rows)
		layout->dso_width =
			MAX(layout->dso_width, (int)strnlen(row->label->dso, MAX_DSO_WIDTH));
}

static void put_table(struct buffer *b, const struct diff *diff, const struct event_pair *pair)
{
	struct layout layout = { .is_time = pair->sides[OLD]->weighs_time };
	row_list rows = { 0 };

	if (make_rows(diff, pair, &rows, &layout.total)) {
		measure(&layout, &rows);
		put_heading(b, &layout, pair);
		put_row(b, &layout, &layout.total);
		array_for (row, &rows)
			put_row(b, &layout, row);
	} else {
		b->failed = true;
	}
	array_free(&rows);
}

bool diff_write_tables(const struct diff *diff, struct output_file *out, struct reel_error *err)
{
	SCOPED_SPOOL spool = { out };

	array_for (pair, &diff->pairs) {
		put_text(&spool.text, pair == diff->pairs.items ? "" : "\n");
		put_table(&spool.text, diff, pair);
		if (!spool_spill(&spool, err))
			return false;
	}
	return spool_finish(&spool, err);
}

bool diff_write_page(struct diff *diff, struct output_file *out, struct reel_error *err)
{
	return html_page_write(diff->page, diff->pairs.items, diff->pairs.count, out, err);
}

double diff_max_growth(const struct diff *diff, const char **event_name)
{
	double max = -INFINITY;

	array_for (pair, &diff->pairs) {
		double percent = growth(pair->sides[OLD]->weight, pair->sides[NEW]->weight);

		if (percent > max) {
			max = percent;
			*event_name = pair->sides[NEW]->name;
		}
	}
	return max;
}
