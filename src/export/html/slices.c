#include "export/html/slices.h"

enum { MIN_SLICES = 1000, PREFETCH_DISTANCE = 32 };

/* A cell of the heat map. Slices are no longer, unless that would make the page very large. */
#define HEAT_MAP_CELL_NS (20 * NS_PER_MS)
#define MAX_HEAT_MAP_NS (3600 * NS_PER_SECOND)
#define MAX_HEAT_MAP_SAMPLES 4000000

static bool end_slice(struct time_slices *slices, uint32_t index, struct sums *sums)
{
	array_for (sum, &sums->all)
		if (!array_push(&slices->unsorted, (struct sum){ sum->item, index, sum->amount }))
			return false;
	sums_clear(sums);
	return true;
}

static void put_sum(struct buffer *b, const struct sum *sum, uint64_t *usual_weight)
{
	struct amount amount = sum->amount;
	bool is_unusual = amount.weight != amount.samples * *usual_weight;

	put_uleb(b, sum->group);
	put_flagged(b, amount.samples, is_unusual);
	if (is_unusual) {
		put_uleb(b, amount.weight);
		*usual_weight = amount.weight / amount.samples;
	}
}

/* In order of rows, so that the page adds them up with no cache misses. */
static bool put_sums_by_row(struct time_slices *slices, size_t row_count)
{
	const struct sum *sums = slices->unsorted.items;
	size_t count = slices->sum_count = slices->unsorted.count;
	SCOPED_FREE size_t *ends = calloc(row_count + 1, sizeof *ends);
	SCOPED_FREE struct sum *sorted = calloc(count + 1, sizeof *sorted);
	uint64_t usual_weight = 0;

	if (!ends || !sorted)
		return false;
	for (size_t i = 0; i < count; i++)
		ends[sums[i].item + 1]++;
	for (size_t row = 1; row < row_count; row++)
		ends[row] += ends[row - 1];
	for (size_t i = 0; i < count; i++)
		sorted[ends[sums[i].item]++] = sums[i];
	for (size_t row = 0, i = 0; row < row_count; row++) {
		put_uleb(&slices->sums, ends[row] - i);
		for (; i < ends[row]; i++)
			put_sum(&slices->sums, &sorted[i], &usual_weight);
	}
	return true;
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

static uint64_t start_of_sample(const struct profile_sample *sample, const bool *is_wait)
{
	return sample->time - (is_wait[sample->row] ? MIN(sample->weight, sample->time) : 0);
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

static bool slice_timeline(struct time_slices *slices, const struct profile *profile,
			   const uint32_t *rows, const bool *is_wait)
{
	const struct profile_sample *end = profile->samples.items + profile->samples.count;
	SCOPED(sums_free) struct sums sums = { 0 };
	uint64_t index = 0, width = slices->width;

	array_for (sample, &profile->samples) {
		uint64_t start =
			MAX(start_of_sample(sample, is_wait), slices->origin) - slices->origin;

		/* The row of a far sample, and then the sum of a nearer one. */
		if (end - sample > PREFETCH_DISTANCE) {
			__builtin_prefetch(&rows[sample[PREFETCH_DISTANCE].row]);
			sums_prefetch(&sums, rows[sample[PREFETCH_DISTANCE / 2].row]);
		}
		if (is_wait[sample->row] && start % width + sample->weight > width) {
			put_uleb(&slices->waits, rows[sample->row]);
			put_uleb(&slices->waits, start);
			put_uleb(&slices->waits, sample->weight);
			slices->wait_count++;
			continue;
		}
		if (start - index * width >= width) {
			if (!end_slice(slices, index, &sums))
				return false;
			index = start / width;
		}
		if (!sums_add(&sums, rows[sample->row], 0, (struct amount){ sample->weight, 1 }))
			return false;
	}
	return end_slice(slices, index, &sums);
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

static bool slice_totals(struct time_slices *slices, const struct profile *profile,
			 const uint32_t *rows, uint64_t interval)
{
	size_t count = profile->rows.count;
	SCOPED_FREE struct timed_row *order = calloc(count + 1, sizeof *order);
	SCOPED(sums_free) struct sums sums = { 0 };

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
	for (size_t i = 0; i < count; i++) {
		if (!sums_add(&sums, rows[order[i].row], 0,
			      profile->rows.items[order[i].row].amount))
			return false;
		if ((i + 1 == count || order[i + 1].time != order[i].time) &&
		    !end_slice(slices, order[i].time - order->time, &sums))
			return false;
	}
	return true;
}

bool time_slices_build(struct time_slices *slices, const struct page_tables *tables)
{
	const struct profile *profile = tables->profiles;
	SCOPED_FREE bool *is_wait = calloc(profile->rows.count + 1, sizeof *is_wait);

	if (!is_wait)
		return false;
	for (size_t i = 0; profile->samples.count && i < profile->rows.count; i++)
		is_wait[i] = label_set_is_wait(profile_labels_of(profile, &profile->rows.items[i]));
	if (tables->side_count == 1)
		lay_out_slices(slices, profile, is_wait);
	if (slices->width)
		return slice_timeline(slices, profile, tables->row_by_row[0].items, is_wait) &&
		       put_sums_by_row(slices, tables->row_count);
	for (size_t side = 0; side < tables->side_count; side++)
		if (!slice_totals(slices, &tables->profiles[side], tables->row_by_row[side].items,
				  tables->side_count == 1 ? profile->origin.interval : 0))
			return false;
	return put_sums_by_row(slices, tables->row_count);
}

void time_slices_free(struct time_slices *slices)
{
	array_free(&slices->unsorted);
	buffer_free(&slices->sums);
	buffer_free(&slices->waits);
}
