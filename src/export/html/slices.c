#include "export/html/slices.h"

#include "base/leb128.h"

/* Slices widen with the time so far, so that the start of a long recording stays fine-grained. */
enum { SLICES_IN_VIEW = 1024, PREFETCH_DISTANCE = 32 };

/* A row of the profile, as the page sees it. */
struct page_row {
	uint32_t stack;
	uint32_t thread : 31, is_wait : 1;
};

struct slicer {
	struct time_slices *slices;
	uint64_t origin, earliest, latest;
	struct sums sums; /* by stack and thread, of the present slice */
	uint64_t start, end, width;
};

/* The lowest bit of the number is a flag. */
static void put_flagged(struct buffer *b, uint64_t value, bool flag)
{
	put_uleb(b, value << 1 | flag);
}

/* A selected range gets its part of a wait that it cuts. Other slices are in it whole, or not. */
static void put_slice(const struct slicer *s, uint64_t start, uint64_t end, bool is_wait,
		      const struct sum *sums, size_t count)
{
	struct time_slices *slices = s->slices;
	struct buffer *b = &slices->bytes;
	bool is_early = start < s->origin;

	put_flagged(b, is_early ? s->origin - start : start - s->origin, is_early);
	put_flagged(b, end - start, is_wait);
	put_uleb(b, count);
	for (const struct sum *sum = sums; sum < sums + count; sum++) {
		struct amount amount = sum->amount;
		bool is_unusual = amount.weight != amount.samples * slices->usual_weight;

		put_uleb(b, slices->thread_count + sum->group);
		put_uleb(b, sum->item);
		put_flagged(b, amount.samples, is_unusual);
		if (is_unusual) {
			put_uleb(b, amount.weight);
			slices->usual_weight = amount.weight / amount.samples;
		}
	}
	slices->count++;
	slices->sum_count += count;
}

static void end_slice(struct slicer *s, bool is_wait)
{
	if (s->sums.all.count)
		put_slice(s, s->start, s->end, is_wait, s->sums.all.items, s->sums.all.count);
	sums_clear(&s->sums);
}

static void start_slice(struct slicer *s, uint64_t time)
{
	end_slice(s, false);
	s->earliest = MIN(s->earliest, time);
	s->latest = MAX(s->latest, time);
	s->start = s->end = time;
	s->width = (s->latest - s->earliest) / SLICES_IN_VIEW + 1;
}

static bool slice_timeline(struct slicer *s, const struct profile *profile,
			   const struct page_row *rows)
{
	const struct profile_sample *end = profile->samples.items + profile->samples.count;

	s->origin = s->earliest = s->latest = profile->samples.items->time;
	array_for (sample, &profile->samples) {
		struct page_row row = rows[sample->row];
		struct sum sum = { .item = row.stack,
				   .group = row.thread,
				   .amount = { sample->weight, 1 } };
		uint64_t time = sample->time;

		/* The row of a far sample, and then the sum of a nearer one. */
		if (end - sample > PREFETCH_DISTANCE) {
			__builtin_prefetch(&rows[sample[PREFETCH_DISTANCE].row]);
			sums_prefetch(&s->sums, rows[sample[PREFETCH_DISTANCE / 2].row].stack);
		}
		if (time - s->start >= s->width)
			start_slice(s, time);
		s->end = MAX(s->end, time);
		if (row.is_wait && time && sample->weight > s->width)
			put_slice(s, time - MIN(time, sample->weight), time, true, &sum, 1);
		else if (!sums_add(&s->sums, sum.item, sum.group, sum.amount))
			return false;
	}
	end_slice(s, false);
	return true;
}

static bool slice_totals(struct slicer *s, const struct profile *profile,
			 const struct page_row *rows, bool waits)
{
	for (size_t i = 0; i < profile->rows.count; i++)
		if (rows[i].is_wait == waits && !sums_add(&s->sums, rows[i].stack, rows[i].thread,
							  profile->rows.items[i].amount))
			return false;
	end_slice(s, waits);
	return true;
}

bool time_slices_add(struct time_slices *slices, const struct profile *profile,
		     const uint32_t *stacks, const struct label_groups *threads)
{
	SCOPED_FREE struct page_row *rows = calloc(profile->rows.count + 1, sizeof *rows);
	struct slicer s = { .slices = slices };

	if (!rows)
		return false;
	for (size_t i = 0; i < profile->rows.count; i++) {
		const struct profile_row *row = &profile->rows.items[i];

		rows[i] = (struct page_row){
			.stack = stacks[row->stack],
			.thread = group_of(threads, row),
			.is_wait = label_set_is_wait(profile_labels_of(profile, row)),
		};
	}
	bool ok = profile->samples.count ? slice_timeline(&s, profile, rows)
					 : slice_totals(&s, profile, rows, false) &&
						   slice_totals(&s, profile, rows, true);

	sums_free(&s.sums);
	slices->thread_count += group_count(threads);
	return ok;
}
