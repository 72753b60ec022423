#include "export/html/slices.h"

#include "base/system.h"

enum { MIN_SLICES = 1000, PREFETCH_DISTANCE = 48 };

/* A cell of the heat map. Slices are no longer, unless that would make the page very large. */
#define HEAT_MAP_CELL_NS (20 * NS_PER_MS)
#define MAX_HEAT_MAP_NS (3600 * NS_PER_SECOND)
#define MAX_HEAT_MAP_SAMPLES 4000000

/* An amount within a slice. There is one for each sample, so it is small. */
struct slice_part {
	uint32_t slice;
	uint32_t is_listed : 1,
		value : 31; /* an index into `listed`, or else one sample's weight */
};

/* A counting sort by row. A row's parts are added in order of time. */
struct row_parts {
	struct row_cursor {
		uint32_t start, end;
	} * rows;
	size_t row_count;
	struct slice_part *parts;
	ARRAY(struct amount) listed;
};

static void row_parts_free(struct row_parts *sorted)
{
	free(sorted->rows);
	free(sorted->parts);
	array_free(&sorted->listed);
}

/* A row gets at most one part for each of its samples, or without a timeline, one for each of the
 * profile's rows. */
static bool make_room(struct row_parts *sorted, const struct page_tables *tables, bool has_timeline)
{
	size_t count = 0;

	for (size_t side = 0; side < tables->side_count; side++)
		for (size_t i = 0; i < tables->profiles[side].rows.count; i++) {
			size_t parts = has_timeline
					       ? tables->profiles[side].rows.items[i].amount.samples
					       : 1;

			sorted->rows[tables->row_by_row[side].items[i]].end += parts;
			count += parts;
		}
	for (uint32_t row = 0, start = 0; row < sorted->row_count; row++) {
		uint32_t room = sorted->rows[row].end;

		sorted->rows[row] = (struct row_cursor){ start, start };
		start += room;
	}
	return count < INT32_MAX &&
	       (sorted->parts = calloc_table(count + 1, sizeof *sorted->parts));
}

static ALWAYS_INLINE bool add_part(struct row_parts *sorted, uint32_t row, uint32_t slice,
				   struct amount amount)
{
	bool is_listed = amount.samples != 1 || amount.weight > INT32_MAX;

	sorted->parts[sorted->rows[row].end++] =
		(struct slice_part){ slice, is_listed,
				     is_listed ? sorted->listed.count : amount.weight };
	return !is_listed || array_push(&sorted->listed, amount);
}

static void put_sum(struct buffer *b, uint32_t slice, struct amount amount, uint64_t *usual_weight)
{
	bool is_unusual = amount.weight != amount.samples * *usual_weight;

	put_uleb(b, slice);
	put_flagged(b, amount.samples, is_unusual);
	if (is_unusual) {
		put_uleb(b, amount.weight);
		*usual_weight = amount.weight / amount.samples;
	}
}

/* In order of rows, so that the page adds them up with no cache misses. */
static void put_sums(struct time_slices *slices, const struct row_parts *sorted)
{
	uint64_t usual_weight = 0;

	for (size_t row = 0; row < sorted->row_count; row++) {
		const struct slice_part *part = sorted->parts + sorted->rows[row].start;
		const struct slice_part *end = sorted->parts + sorted->rows[row].end;
		size_t count = part < end;

		for (const struct slice_part *at = part + 1; at < end; at++)
			count += at->slice != at[-1].slice;
		put_uleb(&slices->sums, count);
		slices->sum_count += count;
		for (struct amount sum = { 0 }; part < end; part++) {
			amount_add(&sum, part->is_listed ? sorted->listed.items[part->value]
							 : (struct amount){ part->value, 1 });
			if (part + 1 < end && part[1].slice == part->slice)
				continue;
			put_sum(&slices->sums, part->slice, sum, &usual_weight);
			sum = (struct amount){ 0 };
		}
	}
}

/* 1, 2 or 5 times a power of ten, so that the ends of a range are round numbers. */
static uint64_t choose_slice_width(uint64_t span, size_t samples)
{
	uint64_t most = span / MIN_SLICES, power = 1;

	if (span <= MAX_HEAT_MAP_NS && samples <= MAX_HEAT_MAP_SAMPLES)
		most = MIN(most, HEAT_MAP_CELL_NS);
	while (power * 10 <= most)
		power *= 10;
	return power * (power * 5 <= most ? 5 : power * 2 <= most ? 2 : 1);
}

/* `is_wait` is by row. It is NULL in a profile of CPU time, which saves a cache miss a sample. */
static bool sample_is_wait(const struct profile_sample *sample, const bool *is_wait)
{
	return is_wait && is_wait[sample->row];
}

static uint64_t start_of_sample(const struct profile_sample *sample, const bool *is_wait)
{
	return sample->time -
	       (sample_is_wait(sample, is_wait) ? MIN(sample->weight, sample->time) : 0);
}

static void lay_out_slices(struct time_slices *slices, const struct profile *profile,
			   const bool *is_wait)
{
	uint64_t first = UINT64_MAX, last = 0;

	array_for (sample, &profile->samples)
		if (sample->time) {
			first = MIN(first, start_of_sample(sample, is_wait));
			last = MAX(last, sample->time);
		}
	if (first >= last)
		return;
	slices->width = choose_slice_width(last - first, profile->samples.count);
	slices->origin = first - first % slices->width;
	slices->length = (last - slices->origin) / slices->width + 1;
}

/* The row of a far sample, the cursor of a nearer one, and then the place of its part. */
static ALWAYS_INLINE void prefetch_for_later_samples(const struct row_parts *sorted,
						     const uint32_t *rows,
						     const struct profile_sample *sample)
{
	const struct row_cursor *near = &sorted->rows[rows[sample[PREFETCH_DISTANCE / 3].row]];

	__builtin_prefetch(&rows[sample[PREFETCH_DISTANCE].row]);
	__builtin_prefetch(&sorted->rows[rows[sample[PREFETCH_DISTANCE * 2 / 3].row]]);
	__builtin_prefetch(&sorted->parts[near->end], 1);
}

static bool add_timeline(struct time_slices *slices, struct row_parts *sorted,
			 const struct profile *profile, const uint32_t *rows, const bool *is_wait)
{
	const struct profile_sample *end = profile->samples.items + profile->samples.count;
	uint64_t index = 0, width = slices->width;

	assert(profile->samples.count == profile->total.samples);
	array_for (sample, &profile->samples) {
		uint64_t start =
			MAX(start_of_sample(sample, is_wait), slices->origin) - slices->origin;

		if (end - sample > PREFETCH_DISTANCE)
			prefetch_for_later_samples(sorted, rows, sample);
		if (sample_is_wait(sample, is_wait) && start % width + sample->weight > width) {
			put_uleb(&slices->waits, rows[sample->row]);
			put_uleb(&slices->waits, start);
			put_uleb(&slices->waits, sample->weight);
			slices->wait_count++;
			continue;
		}
		index = start - index * width < width ? index : start / width;
		if (!add_part(sorted, rows[sample->row], index,
			      (struct amount){ sample->weight, 1 }))
			return false;
	}
	return true;
}

struct timed_row {
	uint64_t time;
	uint32_t row;
};

static int compare_timed_rows(const void *left, const void *right)
{
	const struct timed_row *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->row, b->row);
}

static bool add_totals(struct time_slices *slices, struct row_parts *sorted,
		       const struct profile *profile, const uint32_t *rows, uint64_t interval)
{
	size_t count = profile->rows.count;
	SCOPED_FREE struct timed_row *order = calloc(count + 1, sizeof *order);

	if (!order)
		return false;
	for (size_t i = 0; i < count; i++) {
		const struct label *time =
			interval ? label_find(profile_labels_of(profile, &profile->rows.items[i]),
					      LABEL_TOD)
				 : NULL;

		order[i] = (struct timed_row){ time ? (uint64_t)time->number / interval : 0, i };
	}
	if (interval && count) {
		qsort(order, count, sizeof *order, compare_timed_rows);
		slices->origin = order->time * interval;
		slices->length = order[count - 1].time - order->time + 1;
		slices->width = slices->length > 1 ? interval : 0;
	}
	for (size_t i = 0; i < count; i++)
		if (!add_part(sorted, rows[order[i].row], order[i].time - order->time,
			      profile->rows.items[order[i].row].amount))
			return false;
	return true;
}

static bool add_sides(struct time_slices *slices, struct row_parts *sorted,
		      const struct page_tables *tables)
{
	for (size_t side = 0; side < tables->side_count; side++)
		if (!add_totals(slices, sorted, &tables->profiles[side],
				tables->row_by_row[side].items,
				tables->side_count == 1 ? tables->profiles->origin.interval : 0))
			return false;
	return true;
}

static bool has_wait_labels(const struct profile *profile)
{
	for (uint32_t id = 0; id < profile->label_sets.entries.count; id++)
		if (label_set_is_wait(label_set_at(&profile->label_sets, id)))
			return true;
	return false;
}

bool time_slices_build(struct time_slices *slices, const struct page_tables *tables)
{
	const struct profile *profile = tables->profiles;
	bool has_waits = profile->samples.count && has_wait_labels(profile);
	SCOPED_FREE bool *is_wait = has_waits ? calloc(profile->rows.count, sizeof *is_wait) : NULL;
	SCOPED(row_parts_free)
	struct row_parts sorted = { calloc(tables->row_count + 1, sizeof *sorted.rows),
				    tables->row_count };

	if ((has_waits && !is_wait) || !sorted.rows)
		return false;
	for (size_t i = 0; has_waits && i < profile->rows.count; i++)
		is_wait[i] = label_set_is_wait(profile_labels_of(profile, &profile->rows.items[i]));
	if (tables->side_count == 1)
		lay_out_slices(slices, profile, is_wait);
	bool has_timeline = slices->width;

	if (!make_room(&sorted, tables, has_timeline) ||
	    !(has_timeline
		      ? add_timeline(slices, &sorted, profile, tables->row_by_row[0].items, is_wait)
		      : add_sides(slices, &sorted, tables)))
		return false;
	put_sums(slices, &sorted);
	return true;
}

void time_slices_free(struct time_slices *slices)
{
	buffer_free(&slices->sums);
	buffer_free(&slices->waits);
}
