#include "export/html/slices.h"

#include "base/system.h"

enum { MIN_SLICES = 1000, PREFETCH_DISTANCE = 48 };

/* A cell of the heat map. Slices are no longer, unless that would make the page very large. */
#define HEAT_MAP_CELL_NS (20 * NS_PER_MS)
#define MAX_HEAT_MAP_NS (3600 * NS_PER_SECOND)
#define MAX_HEAT_MAP_SAMPLES 4000000

struct slice_sum {
	struct amount amount;
	uint32_t slice;
} __attribute__((packed));

/* A counting sort by row: each amount is added twice, first to count the sums and then to place
 * them. An amount joins its row's last sum if that is of the same slice. */
struct row_sums {
	struct row_cursor {
		uint32_t end;
		uint32_t last_slice; /* plus one */
	} * rows;
	size_t row_count;
	struct slice_sum *sums; /* NULL while counting */
};

static void row_sums_free(struct row_sums *sums)
{
	free(sums->rows);
	free(sums->sums);
}

static ALWAYS_INLINE void add_amount(const struct row_sums *sums, uint32_t row, uint32_t slice,
				     struct amount amount)
{
	struct row_cursor *cursor = &sums->rows[row];

	cursor->end += cursor->last_slice != slice + 1;
	cursor->last_slice = slice + 1;
	if (!sums->sums)
		return;
	struct slice_sum *sum = &sums->sums[cursor->end - 1];

	sum->amount.weight += amount.weight;
	sum->amount.samples += amount.samples;
	sum->slice = slice;
}

static bool start_placing(struct row_sums *sums, size_t *count)
{
	for (struct row_cursor *row = sums->rows; row < sums->rows + sums->row_count; row++) {
		size_t start = *count;

		*count += row->end;
		*row = (struct row_cursor){ .end = start };
	}
	return *count < UINT32_MAX && (sums->sums = calloc_table(*count + 1, sizeof *sums->sums));
}

static void put_sum(struct buffer *b, const struct slice_sum *sum, uint64_t *usual_weight)
{
	struct amount amount = sum->amount;
	bool is_unusual = amount.weight != amount.samples * *usual_weight;

	put_uleb(b, sum->slice);
	put_flagged(b, amount.samples, is_unusual);
	if (is_unusual) {
		put_uleb(b, amount.weight);
		*usual_weight = amount.weight / amount.samples;
	}
}

/* In order of rows, so that the page adds them up with no cache misses. */
static void put_sums(struct buffer *b, const struct row_sums *sums)
{
	uint64_t usual_weight = 0;

	for (size_t row = 0, i = 0; row < sums->row_count; row++) {
		put_uleb(b, sums->rows[row].end - i);
		for (; i < sums->rows[row].end; i++)
			put_sum(b, &sums->sums[i], &usual_weight);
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

/* The row of a far sample, the cursor of a nearer one, and then the two sums that it may get. */
static ALWAYS_INLINE void prefetch_for_later_samples(const struct row_sums *sums,
						     const uint32_t *rows,
						     const struct profile_sample *sample)
{
	__builtin_prefetch(&rows[sample[PREFETCH_DISTANCE].row]);
	__builtin_prefetch(&sums->rows[rows[sample[PREFETCH_DISTANCE * 2 / 3].row]]);
	if (!sums->sums)
		return;
	uint32_t next = sums->rows[rows[sample[PREFETCH_DISTANCE / 3].row]].end;

	__builtin_prefetch(&sums->sums[next - !!next], 1);
	__builtin_prefetch((const char *)&sums->sums[next + 1] - 1, 1);
}

static void add_timeline(struct time_slices *slices, const struct row_sums *sums,
			 const struct profile *profile, const uint32_t *rows, const bool *is_wait)
{
	const struct profile_sample *end = profile->samples.items + profile->samples.count;
	uint64_t index = 0, width = slices->width;

	array_for (sample, &profile->samples) {
		uint64_t start =
			MAX(start_of_sample(sample, is_wait), slices->origin) - slices->origin;

		if (end - sample > PREFETCH_DISTANCE)
			prefetch_for_later_samples(sums, rows, sample);
		if (!is_wait[sample->row] || start % width + sample->weight <= width) {
			index = start - index * width < width ? index : start / width;
			add_amount(sums, rows[sample->row], index,
				   (struct amount){ sample->weight, 1 });
		} else if (sums->sums) {
			put_uleb(&slices->waits, rows[sample->row]);
			put_uleb(&slices->waits, start);
			put_uleb(&slices->waits, sample->weight);
			slices->wait_count++;
		}
	}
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

static bool add_totals(struct time_slices *slices, const struct row_sums *sums,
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
		add_amount(sums, rows[order[i].row], order[i].time - order->time,
			   profile->rows.items[order[i].row].amount);
	return true;
}

static bool add_sides(struct time_slices *slices, const struct row_sums *sums,
		      const struct page_tables *tables)
{
	for (size_t side = 0; side < tables->side_count; side++)
		if (!add_totals(slices, sums, &tables->profiles[side],
				tables->row_by_row[side].items,
				tables->side_count == 1 ? tables->profiles->origin.interval : 0))
			return false;
	return true;
}

bool time_slices_build(struct time_slices *slices, const struct page_tables *tables)
{
	const struct profile *profile = tables->profiles;
	SCOPED_FREE bool *is_wait = calloc(profile->rows.count + 1, sizeof *is_wait);
	SCOPED(row_sums_free)
	struct row_sums sums = { calloc(tables->row_count + 1, sizeof *sums.rows),
				 tables->row_count };

	if (!is_wait || !sums.rows)
		return false;
	for (size_t i = 0; profile->samples.count && i < profile->rows.count; i++)
		is_wait[i] = label_set_is_wait(profile_labels_of(profile, &profile->rows.items[i]));
	if (tables->side_count == 1)
		lay_out_slices(slices, profile, is_wait);
	bool has_timeline = slices->width;

	for (int pass = 0; pass < 2; pass++) {
		if (pass && !start_placing(&sums, &slices->sum_count))
			return false;
		if (has_timeline)
			add_timeline(slices, &sums, profile, tables->row_by_row[0].items, is_wait);
		else if (!add_sides(slices, &sums, tables))
			return false;
	}
	put_sums(&slices->sums, &sums);
	return true;
}

void time_slices_free(struct time_slices *slices)
{
	buffer_free(&slices->sums);
	buffer_free(&slices->waits);
}
