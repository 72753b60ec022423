#include "view/diff.h"

#include <inttypes.h>
#include <math.h>

#include "export/spool.h"
#include "profile/type_names.h"
#include "query/functions.h"
#include "query/sums.h"

/* A change is noise within this many standard errors. With two, one function in twenty would seem
 * to change between two runs of the same program. The page has the same rule. */
enum { NOISE_ERRORS = 3 };

static const struct profile_event *event_at(const struct diff *diff, enum diff_side side,
					    uint32_t id)
{
	return &diff->profiles[side].events.items[id];
}

static const struct profile_event *paired_event(const struct diff *diff,
						const struct event_pair *pair, enum diff_side side)
{
	return event_at(diff, side, pair->events[side]);
}

typedef bool event_test(const struct profile_event *a, const struct profile_event *b);

static bool have_one_name(const struct profile_event *a, const struct profile_event *b)
{
	return strcmp(a->name, b->name) == 0;
}

/* Recorders name an event differently, by its modifiers. A tracepoint's number differs by boot. */
static bool count_one_thing(const struct profile_event *a, const struct profile_event *b)
{
	if (a->weighs_time && b->weighs_time)
		return a->time_kind == b->time_kind;
	if (a->origin != b->origin)
		return a->origin == EVENT_PPROF
			       ? is_type_name_of(a->name, b)
			       : b->origin == EVENT_PPROF && is_type_name_of(b->name, a);
	return a->origin == EVENT_RECORDED && !a->is_tracepoint && a->type == b->type &&
	       a->config == b->config;
}

/* Folded counts have no unit, so the user vouches for them by giving the two inputs. */
static bool either_is_folded(const struct profile_event *a, const struct profile_event *b)
{
	return a->origin == EVENT_FOLDED || b->origin == EVENT_FOLDED;
}

static bool is_unpaired(const struct diff *diff, enum diff_side side, uint32_t id)
{
	array_for (pair, &diff->pairs)
		if (pair->events[side] == id)
			return false;
	return event_at(diff, side, id)->is_selected || event_at(diff, side, id)->total.samples;
}

static size_t count_unpaired(const struct diff *diff, enum diff_side side)
{
	size_t count = 0;

	for (uint32_t id = 0; id < diff->profiles[side].events.count; id++)
		count += is_unpaired(diff, side, id);
	return count;
}

static bool pair_events(struct diff *diff, event_test *belong_together)
{
	for (uint32_t old = 0; old < diff->profiles[SIDE_OLD].events.count; old++) {
		size_t count = is_unpaired(diff, SIDE_OLD, old)
				       ? diff->profiles[SIDE_NEW].events.count
				       : 0;

		for (uint32_t new = 0; new < count; new ++) {
			const struct profile_event *a = event_at(diff, SIDE_OLD, old),
						   *b = event_at(diff, SIDE_NEW, new);

			if (!belong_together(a, b) || !is_unpaired(diff, SIDE_NEW, new))
				continue;
			if (!array_push(&diff->pairs,
					(struct event_pair){ .events = { old, new },
							     .weighs_time = a->weighs_time ||
									    b->weighs_time }))
				return false;
			break;
		}
	}
	return true;
}

static void warn_of_unpaired(const struct diff *diff, enum diff_side side,
			     const struct notices *notices)
{
	for (uint32_t id = 0; id < diff->profiles[side].events.count; id++)
		if (is_unpaired(diff, side, id))
			notify(notices, NOTICE_WARNING, "only the %s recording has the event %s",
			       side == SIDE_OLD ? "old" : "new", event_at(diff, side, id)->name);
}

static void warn_of_assumed_unit(const struct diff *diff, const struct notices *notices)
{
	array_for (pair, &diff->pairs)
		if (pair->weighs_time && either_is_folded(paired_event(diff, pair, SIDE_OLD),
							  paired_event(diff, pair, SIDE_NEW)))
			notify(notices, NOTICE_WARNING,
			       "the folded counts are taken as nanoseconds; if they count samples, "
			       "convert the other input with --to folded --weight samples");
}

/* Where no event has a sample, the first is left to say so. */
static void drop_empty_pairs(struct diff *diff)
{
	size_t kept = 0;

	array_for (pair, &diff->pairs)
		if (paired_event(diff, pair, SIDE_OLD)->total.samples ||
		    paired_event(diff, pair, SIDE_NEW)->total.samples)
			diff->pairs.items[kept++] = *pair;
	diff->pairs.count = kept ?: MIN(diff->pairs.count, 1);
}

bool diff_init(struct diff *diff, const struct profile profiles[SIDE_COUNT],
	       const struct notices *notices, struct reel_error *err)
{
	*diff = (struct diff){ .profiles = profiles };
	if (!pair_events(diff, have_one_name) || !pair_events(diff, count_one_thing) ||
	    (!diff->pairs.count && count_unpaired(diff, SIDE_OLD) == 1 &&
	     count_unpaired(diff, SIDE_NEW) == 1 && !pair_events(diff, either_is_folded)))
		return fail_no_memory(err);
	warn_of_unpaired(diff, SIDE_OLD, notices);
	warn_of_unpaired(diff, SIDE_NEW, notices);
	warn_of_assumed_unit(diff, notices);
	drop_empty_pairs(diff);
	if (diff->pairs.count)
		return true;
	fail(err, REEL_UNSUPPORTED, "the two recordings have no event in common");
	return advise(err, "record both with the same -e, or choose with --event");
}

void diff_free(struct diff *diff)
{
	array_free(&diff->pairs);
}

/* The self amounts of both profiles, by function and event. */
struct self_sums {
	struct function_index functions;
	struct sums sums[SIDE_COUNT];
	ARRAY(double) variances[SIDE_COUNT]; /* by sum */
};

static void self_sums_free(struct self_sums *s)
{
	function_index_free(&s->functions);
	for (enum diff_side side = 0; side < SIDE_COUNT; side++) {
		sums_free(&s->sums[side]);
		array_free(&s->variances[side]);
	}
}

static bool sum_side(struct self_sums *s, const struct profile *profile, enum diff_side side)
{
	if (!function_index_bind(&s->functions, profile))
		return false;
	array_for (row, &profile->rows) {
		uint32_t function = function_of(&s->functions, profile_self_frame(profile, row));
		uint32_t sum = function == INTERN_NONE
				       ? PROFILE_NONE
				       : sums_find(&s->sums[side], function,
						   profile_labels_of(profile, row)->event);

		if (sum == PROFILE_NONE || !array_extend(&s->variances[side], (size_t)sum + 1))
			return false;
		amount_add(&s->sums[side].all.items[sum].amount, row->amount);
		s->variances[side].items[sum] += row->variance;
	}
	return true;
}

struct diff_row {
	const struct named_function *function; /* NULL for the total */
	uint64_t weights[SIDE_COUNT];
	double variance; /* of the change */
};

struct diff_table {
	const struct function_index *functions;
	ARRAY(struct diff_row) rows;
	struct diff_row total;
	bool is_time;
	int amount_width, dso_width;
};

static uint64_t distance(const struct diff_row *row)
{
	return MAX(row->weights[SIDE_OLD], row->weights[SIDE_NEW]) -
	       MIN(row->weights[SIDE_OLD], row->weights[SIDE_NEW]);
}

static double growth(uint64_t old, uint64_t new)
{
	if (!old)
		return new ? INFINITY : 0;
	return 100 * ((double)new - old) / old;
}

static int compare_rows(const void *first, const void *second)
{
	const struct diff_row *a = first, *b = second;

	return COMPARE(distance(b), distance(a)) ?: COMPARE(b->weights[SIDE_NEW], a->weights[SIDE_NEW]) ?:
	       strcmp(a->function->name, b->function->name) ?: COMPARE(a->function, b->function);
}

static void add_side(struct diff_table *table, const struct self_sums *s, enum diff_side side,
		     uint32_t event)
{
	array_for (sum, &s->sums[side].all) {
		if (sum->group != event)
			continue;
		assert(sum->item < table->rows.count);
		struct diff_row *row = &table->rows.items[sum->item];
		double variance = s->variances[side].items[sum - s->sums[side].all.items];

		row->function = &s->functions.all.items[sum->item];
		row->weights[side] = sum->amount.weight;
		row->variance += variance;
		table->total.weights[side] += sum->amount.weight;
		table->total.variance += variance;
	}
}

/* The largest change comes first. */
static bool make_rows(struct diff_table *table, const struct self_sums *s,
		      const struct event_pair *pair)
{
	size_t kept = 0;

	if (!array_extend(&table->rows, s->functions.all.count))
		return false;
	for (enum diff_side side = 0; side < SIDE_COUNT; side++)
		add_side(table, s, side, pair->events[side]);
	array_for (row, &table->rows)
		if (row->function)
			table->rows.items[kept++] = *row;
	table->rows.count = kept;
	array_sort(&table->rows, compare_rows);
	return true;
}

static void put_amount(struct buffer *b, const struct diff_table *table, const char *sign,
		       uint64_t amount)
{
	SCOPED_BUFFER text = { 0 };

	if (table->is_time)
		put_format(&text, "%s%.2f", sign, (double)amount / NS_PER_MS);
	else
		put_format(&text, "%s%" PRIu64, sign, amount);
	put_format(b, "  %*s", table->amount_width, buffer_string(&text));
	b->failed |= text.failed;
}

static double share(const struct diff_table *table, const struct diff_row *row, enum diff_side side)
{
	return 100.0 * row->weights[side] / (table->total.weights[side] ?: 1);
}

static void put_row(struct buffer *b, const struct diff_table *table, const struct diff_row *row)
{
	uint64_t old = row->weights[SIDE_OLD], new = row->weights[SIDE_NEW];
	bool is_noise = distance(row) && distance(row) <= NOISE_ERRORS * sqrt(row->variance);

	put_amount(b, table, "", old);
	put_amount(b, table, "", new);
	put_amount(b, table, new < old ? "-" : "+", distance(row));
	if (!old != !new)
		put_format(b, "  %9s", new ? "new" : "gone");
	else
		put_format(b, "  %+8.1f%%", growth(old, new));
	put_format(b, " %c  %8.2f%%  %8.2f%%  %+7.2f  ", is_noise ? '~' : ' ',
		   share(table, row, SIDE_OLD), share(table, row, SIDE_NEW),
		   share(table, row, SIDE_NEW) - share(table, row, SIDE_OLD));
	size_t start = b->size;

	put_name(b, row->function ? function_dso_name(table->functions, row->function) : "");
	put_repeated(b, ' ', 2 + table->dso_width - MIN(b->size - start, (size_t)table->dso_width));
	put_name(b, row->function ? row->function->name : "[total]");
	put_u8(b, '\n');
}

static void put_heading(struct buffer *b, const struct diff_table *table,
			const struct profile_event *old, const struct profile_event *new)
{
	int width = table->amount_width;

	put_text(b, "# Event '");
	put_name(b, old->name);
	if (!have_one_name(old, new)) {
		put_text(b, "' and '");
		put_name(b, new->name);
	}
	put_format(b, "': self %s, from %" PRIu64 " old and %" PRIu64 " new samples\n",
		   table->is_time ? "time in ms" : "counts", old->total.samples,
		   new->total.samples);
	put_text(b, "# A change marked ~ is within sampling noise.\n#\n");
	put_format(b, "# %*s  %*s  %*s  %9s    %9s  %9s  %7s  %-*s  Symbol\n", width, "Old", width,
		   "New", width, "Change", "Growth", "Old share", "New share", "Shift",
		   table->dso_width, "Object");
}

static void measure(struct diff_table *table)
{
	enum { SIGN_AND_DECIMALS = 4, MIN_WIDTH = 8, MAX_DSO_WIDTH = 24 };
	uint64_t max = MAX(table->total.weights[SIDE_OLD], table->total.weights[SIDE_NEW]);

	table->amount_width = SIGN_AND_DECIMALS;
	for (max /= table->is_time ? NS_PER_MS : 1; max; max /= 10)
		table->amount_width++;
	table->amount_width = MAX(table->amount_width, MIN_WIDTH);
	table->dso_width = MIN_WIDTH;
	array_for (row, &table->rows) {
		int width =
			strnlen(function_dso_name(table->functions, row->function), MAX_DSO_WIDTH);

		table->dso_width = MAX(table->dso_width, width);
	}
}

static void put_table(struct buffer *b, const struct diff *diff, const struct self_sums *sums,
		      const struct event_pair *pair)
{
	struct diff_table table = { .functions = &sums->functions, .is_time = pair->weighs_time };

	if (make_rows(&table, sums, pair)) {
		measure(&table);
		put_heading(b, &table, paired_event(diff, pair, SIDE_OLD),
			    paired_event(diff, pair, SIDE_NEW));
		put_row(b, &table, &table.total);
		array_for (row, &table.rows)
			put_row(b, &table, row);
	} else {
		b->failed = true;
	}
	array_free(&table.rows);
}

bool diff_write_tables(const struct diff *diff, struct output_file *out, struct reel_error *err)
{
	SCOPED(self_sums_free) struct self_sums sums = { .functions.match = MATCH_ACROSS_BUILDS };
	SCOPED_SPOOL spool = { .out = out };

	for (enum diff_side side = 0; side < SIDE_COUNT; side++)
		if (!sum_side(&sums, &diff->profiles[side], side))
			return fail_no_memory(err);
	array_for (pair, &diff->pairs) {
		put_text(&spool.text, pair == diff->pairs.items ? "" : "\n");
		put_table(&spool.text, diff, &sums, pair);
		if (!spool_spill(&spool, err))
			return false;
	}
	return spool_finish(&spool, err);
}

double diff_max_growth(const struct diff *diff, const char **event_name)
{
	double max = -INFINITY;

	array_for (pair, &diff->pairs) {
		const struct profile_event *new = paired_event(diff, pair, SIDE_NEW);
		double percent =
			growth(paired_event(diff, pair, SIDE_OLD)->total.weight, new->total.weight);

		if (percent > max) {
			max = percent;
			*event_name = new->name;
		}
	}
	return max;
}
