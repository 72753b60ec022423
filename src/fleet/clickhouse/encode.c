#include "fleet/clickhouse/encode.h"

#include <inttypes.h>

#include "base/stable_hash.h"
#include "fleet/summary_dir.h"

struct stack_sum {
	const struct label_set *set;
	uint32_t labels;
	uint64_t stack;
	struct amount amount;
};

/* The sums that share an event and labels. */
struct series {
	const struct label_set *set;
	const struct stack_sum *sums;
	size_t count;
};

struct summary_encoder {
	const struct profile *summary;
	struct encoded_summaries *into;
	unsigned day;
	hash_list location_hashes; /* by innermost frame; 0 until it is needed */
	hash_list locations;	   /* of one stack */
	ARRAY(struct stack_sum) sums;
	ARRAY(struct series) series;
};

static void summary_encoder_free(struct summary_encoder *e)
{
	array_free(&e->location_hashes);
	array_free(&e->locations);
	array_free(&e->sums);
	array_free(&e->series);
}

void encoded_summaries_free(struct encoded_summaries *encoded)
{
	buffer_free(&encoded->locations.rows);
	map_free(&encoded->locations.known);
	buffer_free(&encoded->stacks.rows);
	map_free(&encoded->stacks.known);
	buffer_free(&encoded->summaries);
}

unsigned summary_day_number(const struct profile *summary)
{
	return day_number(summary_name_of(summary).last);
}

/* A stack is hashed from its locations' hashes. A CRC is linear, so in a CRC of CRCs two small
 * differences could cancel; SplitMix64's finalizer prevents that. */
static uint64_t hash_columns(const void *bytes, size_t size)
{
	uint64_t hash = stable_hash(0, bytes, size);

	hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9;
	hash = (hash ^ hash >> 27) * 0x94d049bb133111eb;
	return hash ^ hash >> 31;
}

enum { NAMED_ROW_HEAD = sizeof(uint16_t) + sizeof(uint64_t) };

/* Puts the day, and room for the hash. Returns where the row starts. */
static size_t begin_named_row(struct named_rows *table, unsigned day)
{
	size_t start = table->rows.size;

	table->rows.swap = ROW_BINARY_SWAP;
	put_u16(&table->rows, day);
	put_u64(&table->rows, 0);
	return start;
}

/* Returns the hash of the columns after the head, and takes the row back if that is known. */
static uint64_t end_named_row(struct named_rows *table, size_t start)
{
	struct buffer *rows = &table->rows;

	if (rows->failed)
		return 0;
	uint8_t *columns = rows->data + start + NAMED_ROW_HEAD;
	uint64_t hash = hash_columns(columns, rows->data + rows->size - columns);

	store_u64(columns - sizeof hash, hash, ROW_BINARY_SWAP);
	if (map_find(&table->known, hash))
		rows->size = start;
	else if (!map_insert(&table->known, hash))
		rows->failed = true;
	return hash;
}

static uint64_t encode_location(struct summary_encoder *e, const struct profile_frame *frames)
{
	const struct profile_dso *dso = profile_dso_of(e->summary, frames);
	struct buffer *row = &e->into->locations.rows;
	size_t start = begin_named_row(&e->into->locations, e->day);
	size_t count = frames->function == PROFILE_NONE ? 0 : frames->inline_depth + 1;
	/* Other addresses change with each boot or process, so no two hosts would share a stack. */
	bool keeps_address = !count || (dso->kind == CODE_USER && !dso->is_unknown);

	put_u8(row, dso->kind);
	put_row_string(row, dso->name);
	put_row_string(row, dso->is_unknown ? "" : dso->path);
	put_row_string(row, describe_build_id(&dso->build_id).text);
	put_u64(row, keeps_address ? frames->offset : 0);
	put_uleb(row, count);
	for (size_t i = 0; i < count; i++)
		put_row_string(row, profile_function_of(e->summary, &frames[i])->name);
	put_uleb(row, count);
	for (size_t i = 0; i < count; i++)
		put_row_string(row, frames[i].file ?: "");
	put_uleb(row, count);
	for (size_t i = 0; i < count; i++)
		put_u32(row, frames[i].line);
	return end_named_row(&e->into->locations, start);
}

static bool encode_stack(struct summary_encoder *e, uint32_t stack, uint64_t *hash)
{
	const struct stack_node *nodes = e->summary->stacks.nodes.items;
	struct buffer *row = &e->into->stacks.rows;

	for (e->locations.count = 0; stack != STACK_ROOT;) {
		const struct profile_frame *frame = profile_frame(e->summary, nodes[stack].frame);
		uint64_t *location = &e->location_hashes.items[nodes[stack].frame];

		*location = *location ?: encode_location(e, frame);
		if (!array_push(&e->locations, *location))
			return false;
		for (unsigned levels = frame->inline_depth + 1; levels--;)
			stack = nodes[stack].caller;
	}
	size_t start = begin_named_row(&e->into->stacks, e->day);

	put_uleb(row, e->locations.count);
	array_for (location, &e->locations)
		put_u64(row, *location);
	*hash = end_named_row(&e->into->stacks, start);
	return true;
}

static int compare_series(const struct stack_sum *a, const struct stack_sum *b)
{
	return COMPARE(a->set->event, b->set->event) ?: COMPARE(a->labels, b->labels);
}

static int compare_by_stack(const void *first, const void *second)
{
	const struct stack_sum *a = first, *b = second;

	return compare_series(a, b) ?: COMPARE(a->stack, b->stack);
}

/* Equal counts then form runs, which the server's LZ4 stores in almost nothing. */
static int compare_by_amount(const void *first, const void *second)
{
	const struct stack_sum *a = first, *b = second;

	return compare_series(a, b) ?: COMPARE(a->amount.samples, b->amount.samples)
			       ?: COMPARE(a->stack, b->stack);
}

/* Stacks that differed only in addresses that are not kept have one hash. */
static void merge_equal_stacks(struct summary_encoder *e)
{
	size_t count = 0;

	array_sort(&e->sums, compare_by_stack);
	array_for (sum, &e->sums)
		if (count && !compare_by_stack(&e->sums.items[count - 1], sum))
			amount_add(&e->sums.items[count - 1].amount, sum->amount);
		else
			e->sums.items[count++] = *sum;
	e->sums.count = count;
}

static bool gather_series(struct summary_encoder *e)
{
	array_for (row, &e->summary->rows) {
		struct stack_sum sum = { .set = profile_labels_of(e->summary, row),
					 .labels = row->labels,
					 .amount = row->amount };

		if (!encode_stack(e, row->stack, &sum.stack) || !array_push(&e->sums, sum))
			return false;
	}
	merge_equal_stacks(e);
	array_sort(&e->sums, compare_by_amount);
	array_for (sum, &e->sums) {
		if ((sum == e->sums.items || sum->set != sum[-1].set) &&
		    !array_push(&e->series, (struct series){ sum->set, sum }))
			return false;
		e->series.items[e->series.count - 1].count++;
	}
	return true;
}

/* A value is stored as it is shown, since that is the text that a glob matches. */
static void put_label_value(struct buffer *row, const struct label *label)
{
	SCOPED_BUFFER shown = { 0 };

	if (label->string)
		put_name(&shown, label->string);
	else
		put_format(&shown, "%" PRId64, label->number);
	put_row_bytes(row, shown.data, shown.size);
	row->failed |= shown.failed;
}

/* The members of the Nested column, in their order. Each is an array over the series. */
enum series_column { EVENT, UNIT, KEYS, VALUES, STACKS, SAMPLES, WEIGHTS, SERIES_COLUMNS };

static void put_series_cell(struct buffer *row, const struct profile *summary,
			    const struct series *series, enum series_column column)
{
	const struct label_set *set = series->set;
	const struct profile_event *event = &summary->events.items[set->event];

	if (column == EVENT || column == UNIT) {
		put_row_string(row, column == EVENT ? event->name : profile_event_unit(event));
	} else if (column == KEYS || column == VALUES) {
		put_uleb(row, set->count);
		for (size_t i = 0; i < set->count; i++)
			if (column == KEYS)
				put_row_string(row, set->labels[i].key);
			else
				put_label_value(row, &set->labels[i]);
	} else {
		put_uleb(row, series->count);
		for (const struct stack_sum *sum = series->sums; sum < series->sums + series->count;
		     sum++)
			put_u64(row, column == STACKS	 ? sum->stack
				     : column == SAMPLES ? sum->amount.samples
							 : sum->amount.weight);
	}
}

bool encode_summary(struct encoded_summaries *into, const struct profile *summary)
{
	const struct summary_name name = summary_name_of(summary);
	SCOPED(summary_encoder_free)
	struct summary_encoder e = { summary, into, summary_day_number(summary) };
	struct buffer *row = &into->summaries;

	if (!array_extend(&e.location_hashes, summary->frames.count) || !gather_series(&e))
		return false;
	if (!e.series.count)
		return true;
	row->swap = ROW_BINARY_SWAP;
	put_u16(row, e.day);
	put_row_string(row, label_string(e.series.items->set, LABEL_HOST, ""));
	put_u64(row, name.first);
	put_u64(row, name.last);
	put_u64(row, name.id);
	for (enum series_column column = 0; column < SERIES_COLUMNS; column++) {
		put_uleb(row, e.series.count);
		array_for (series, &e.series)
			put_series_cell(row, summary, series, column);
	}
	return !row->failed && !into->stacks.rows.failed && !into->locations.rows.failed;
}
