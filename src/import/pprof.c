/* Turns pprof's sample types and samples into a profile's events and rows. */
#include <inttypes.h>
#include <strings.h>

#include "import/pprof_file.h"

/* Stacks are added to the profile in batches, which is faster. */
enum { BATCH_STACKS = 128 };

#define NO_COLUMN SIZE_MAX

/* A sample type. Each sample has one value for each. */
struct pprof_column {
	const char *name, *unit;
	uint32_t event; /* PROFILE_NONE for the column of sample counts */
	uint64_t scale; /* to nanoseconds, or 1 */
	bool is_count;
	uint64_t value; /* of the current sample */
};

struct pprof_importer {
	struct pprof_file file;
	struct profile *into;
	struct reel_error *err;
	ARRAY(struct pprof_column) columns;
	size_t count_column;
	bool has_stacks;
	struct amount total; /* of the profile, with the batch */
	struct frame_range no_location;
	uint64_t slice; /* of time, if the job has a quantum */

	/* Labels are decoded once for each encoding of them and each event. */
	struct buffer label_fields; /* of the current sample */
	struct intern label_encodings;
	struct map label_sets; /* by encoding and event */

	/* The batch. A row's `stack` is an index into `depths` until the batch is flushed. */
	id_list frames;
	uint32_t depths[BATCH_STACKS];
	size_t stack_count;
	ARRAY(struct profile_row) rows;
};

static void pprof_importer_free(struct pprof_importer *p)
{
	pprof_file_free(&p->file);
	array_free(&p->columns);
	buffer_free(&p->label_fields);
	intern_free(&p->label_encodings);
	map_free(&p->label_sets);
	array_free(&p->frames);
	array_free(&p->rows);
}

/* 0 if it is not a unit of time. */
static uint64_t nanoseconds_in(const char *unit)
{
	static const struct {
		const char *singular, *plural, *symbol;
		uint64_t ns;
	} units[] = {
		{ "nanosecond", "nanoseconds", "ns", 1 },
		{ "microsecond", "microseconds", "us", 1000 },
		{ "millisecond", "milliseconds", "ms", NS_PER_MS },
		{ "second", "seconds", "s", NS_PER_SECOND },
		{ "minute", "minutes", "min", 60 * NS_PER_SECOND },
		{ "hour", "hours", "hr", 3600 * NS_PER_SECOND },
	};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (strcasecmp(unit, units[i].singular) == 0 ||
		    strcasecmp(unit, units[i].plural) == 0 || strcmp(unit, units[i].symbol) == 0)
			return units[i].ns;
	return 0;
}

static bool read_columns(struct pprof_importer *p)
{
	p->count_column = NO_COLUMN;
	array_for (message, &p->file.sample_types) {
		struct pprof_column column = { .event = PROFILE_NONE };
		uint64_t fields[TYPE_FIELDS];

		if (!pprof_read_numbers(&p->file, *message, "sample type", fields, TYPE_FIELDS) ||
		    !(column.name = pprof_string_at(&p->file, message->data, fields[TYPE_NAME])) ||
		    !(column.unit = pprof_string_at(&p->file, message->data, fields[TYPE_UNIT])))
			return false;
		column.scale = nanoseconds_in(column.unit) ?: 1;
		column.is_count = !column.unit[0] || strcmp(column.unit, "count") == 0;
		if (column.is_count && strcmp(column.name, "samples") == 0 &&
		    p->file.sample_types.count > 1 && p->count_column == NO_COLUMN)
			p->count_column = p->columns.count;
		if (!array_push(&p->columns, column))
			return fail_no_memory(p->err);
	}
	return true;
}

static bool add_event(struct pprof_importer *p, struct pprof_column *column)
{
	struct profile_event event = {
		.name = column->name,
		.origin = EVENT_PPROF,
		.weighs_time = nanoseconds_in(column->unit),
		.is_selected = true,
	};

	if (!event.weighs_time && !column->is_count)
		event.unit = column->unit;
	if (event.weighs_time && strcmp(event.name, "off_cpu") == 0)
		event.time_kind = TIME_OFF;
	if (event.weighs_time && strcmp(event.name, "wall") == 0)
		event.time_kind = TIME_WALL;
	for (const struct pprof_column *before = p->columns.items; before < column; before++)
		event.nth += before->name == column->name;
	if (!profile_check_unit(p->into, &event, p->err))
		return false;
	return (column->event = profile_add_event(p->into, &event)) != PROFILE_NONE ||
	       fail_no_memory(p->err);
}

/* The default type's event comes first. As in pprof, that is the last type unless one is named. */
static bool add_events(struct pprof_importer *p)
{
	const char *name = pprof_string_at(&p->file, p->file.job->bytes.data,
					   p->file.numbers[PPROF_DEFAULT_TYPE]);
	size_t first = p->columns.count - 1;

	if (!name)
		return false;
	for (size_t i = p->columns.count; name[0] && i--;)
		if (p->columns.items[i].name == name)
			first = i;
	if (first != p->count_column && !add_event(p, &p->columns.items[first]))
		return false;
	for (size_t i = 0; i < p->columns.count; i++)
		if (i != first && i != p->count_column && !add_event(p, &p->columns.items[i]))
			return false;
	return true;
}

static bool read_label(struct pprof_importer *p, struct cursor message, struct label *label)
{
	uint64_t fields[LABEL_FIELDS];

	if (!pprof_read_numbers(&p->file, message, "label", fields, LABEL_FIELDS) ||
	    !pprof_charge(&p->file, message.data, sizeof *label))
		return false;
	*label =
		(struct label){ .key = pprof_string_at(&p->file, message.data, fields[LABEL_KEY]) };
	if (!label->key)
		return false;
	/* The empty string and the number 0 are encoded alike. */
	if (fields[LABEL_STRING] || (!fields[LABEL_NUMBER] && strcmp(label->key, LABEL_COMM) == 0))
		return (label->string =
				pprof_string_at(&p->file, message.data, fields[LABEL_STRING]));
	label->number = fields[LABEL_NUMBER];
	return true;
}

static bool import_labels(struct pprof_importer *p, struct cursor sample, uint32_t event,
			  uint32_t *set)
{
	struct label labels[MAX_LABELS];
	struct wire_field field;
	size_t count = 0;

	if (p->file.job->time_quantum)
		labels[count++] = (struct label){ .key = LABEL_TOD, .number = p->slice };
	while (wire_take_field(&sample, &field)) {
		if (field.number != SAMPLE_LABEL)
			continue;
		if (count == MAX_LABELS)
			return pprof_fail_limit(&p->file, field.start,
						"a sample has more than %d labels", MAX_LABELS);
		if (!read_label(p, field.bytes, &labels[count++]))
			return false;
	}
	*set = profile_add_labels(p->into, event, labels, count);
	return *set != PROFILE_NONE || fail_no_memory(p->err);
}

static bool find_labels(struct pprof_importer *p, struct cursor sample, uint32_t encoding,
			uint32_t event, uint32_t *set)
{
	uint64_t key = (uint64_t)encoding << 32 | event;
	union map_value *known = map_find(&p->label_sets, key);

	if (known) {
		*set = known->number;
		return true;
	}
	if (!import_labels(p, sample, event, set))
		return false;
	if (!(known = map_insert(&p->label_sets, key)))
		return fail_no_memory(p->err);
	known->number = *set;
	return true;
}

/* Checks the sample's fields, and keeps its values and the bytes of its labels. */
static bool read_sample(struct pprof_importer *p, struct cursor sample)
{
	struct wire_field field = { 0 };
	size_t count = 0;

	p->label_fields.size = 0;
	while (wire_take_field(&sample, &field)) {
		if (field.number > SAMPLE_LABEL)
			continue;
		if (field.type != WIRE_BYTES &&
		    (field.type != WIRE_VARINT || field.number == SAMPLE_LABEL))
			return pprof_fail_field(&p->file, field.start, "sample");
		if (field.number == SAMPLE_LABEL)
			put_bytes(&p->label_fields, field.start,
				  sample.data + sample.at - field.start);
		for (; field.number == SAMPLE_VALUES && cursor_left(&field.bytes); count++) {
			uint64_t value = wire_take_varint(&field.bytes);

			if (field.bytes.failed)
				return pprof_fail_field(&p->file, field.start, "sample");
			if ((int64_t)value < 0) {
				pprof_fail_limit(&p->file, field.start,
						 "a sample has the negative value %" PRId64,
						 (int64_t)value);
				return advise(p->err, "if it is the difference of two profiles, "
						      "give both originals to 'perfreel diff'");
			}
			if (count < p->columns.count)
				p->columns.items[count].value = value;
		}
	}
	if (sample.failed)
		return pprof_fail_field(&p->file, field.start, "sample");
	return count == p->columns.count ||
	       pprof_fail_corrupt(&p->file, sample.data,
				  "a sample has %zu values for %zu sample types", count,
				  p->columns.count);
}

/* Takes ids for as long as they are of the usual kind: at most two bytes, dense, and of a location
 * that is imported already and has no inlined frames. `frames` has room for one a byte. Returns how
 * many it took. */
static size_t take_plain_locations(const struct pprof_file *file, struct cursor *ids,
				   uint32_t *frames)
{
	const struct frame_range *ranges = file->frames_by_location;
	size_t known = file->locations.index_by_id.count ? 0 : file->locations.entries.count;
	const uint8_t *at = ids->data + ids->at, *end = ids->data + ids->size;
	size_t count = 0;

	while (at < end) {
		/* The length is unpredictable, so it is found without a branch. */
		size_t is_long = at[0] >> 7, high = at[is_long & (at + 1 < end)] * is_long;
		size_t index = ((at[0] & 0x7f) | high << 7) - 1;

		if (high >= 0x80 || index >= known || ranges[index].count != 1)
			break;
		frames[count++] = ranges[index].first;
		at += 1 + is_long;
	}
	ids->at = at - ids->data;
	return count;
}

/* Appends the frames of a packed list of location ids to the stack that begins at `start`. */
static bool add_frames(struct pprof_importer *p, const struct wire_field *field, size_t start)
{
	struct cursor ids = field->bytes;

	while (cursor_left(&ids)) {
		if (!array_reserve(&p->frames,
				   p->frames.count + cursor_left(&ids) + MAX_LOCATION_FRAMES))
			return fail_no_memory(p->err);
		p->frames.count +=
			take_plain_locations(&p->file, &ids, p->frames.items + p->frames.count);
		if (cursor_left(&ids)) {
			uint64_t id = wire_take_varint(&ids);

			if (ids.failed)
				return pprof_fail_field(&p->file, field->start, "sample");
			struct frame_range range = pprof_location_at(&p->file, field->start, id);

			if (!range.count)
				return false;
			for (uint32_t i = 0; i < range.count; i++)
				p->frames.items[p->frames.count++] = range.first + i;
		}
		if (p->frames.count - start > MAX_IMPORT_DEPTH)
			return pprof_fail_limit(&p->file, field->start,
						"a stack has more than %d frames",
						MAX_IMPORT_DEPTH);
	}
	return true;
}

/* Adds the sample's stack to the batch, and gives its innermost frame. */
static bool add_stack(struct pprof_importer *p, struct cursor sample, uint32_t *leaf)
{
	struct wire_field field;
	size_t start = p->frames.count;

	while (wire_take_field(&sample, &field))
		if (field.number == SAMPLE_LOCATIONS && !add_frames(p, &field, start))
			return false;
	if (p->frames.count == start) {
		if (!p->no_location.count &&
		    !(p->no_location = pprof_import_no_location(&p->file)).count)
			return false;
		if (!array_push(&p->frames, p->no_location.first))
			return fail_no_memory(p->err);
	}
	size_t depth = p->depths[p->stack_count++] = p->frames.count - start;

	*leaf = p->frames.items[start];
	p->has_stacks = p->has_stacks || depth > profile_frame(p->into, *leaf)->inline_depth + 1u;
	return pprof_charge(&p->file, sample.data, depth * sizeof(struct stack_node));
}

static bool flush_batch(struct pprof_importer *p)
{
	uint32_t stacks[BATCH_STACKS] = { STACK_ROOT };

	if (!stack_table_add_many(&p->into->stacks, p->frames.items, p->depths, p->stack_count,
				  stacks))
		return fail_no_memory(p->err);
	array_for (row, &p->rows) {
		row->stack = stacks[row->stack];
		if (profile_add_row(p->into, row) == PROFILE_NONE)
			return fail_no_memory(p->err);
	}
	p->frames.count = p->stack_count = p->rows.count = 0;
	return true;
}

static bool amount_of(struct pprof_importer *p, const void *at, const struct pprof_column *column,
		      struct amount *amount)
{
	if (p->count_column != NO_COLUMN)
		amount->samples = p->columns.items[p->count_column].value ?: 1;
	else
		amount->samples = column->is_count ? column->value : 1;
	if (__builtin_mul_overflow(column->value, column->scale, &amount->weight) ||
	    !import_total_fits(p->total, *amount))
		return pprof_fail_limit(&p->file, at, "the values add up to more than 2^63 - 1");
	amount_add(&p->total, *amount);
	return true;
}

static bool add_sample(struct pprof_importer *p, struct cursor sample)
{
	struct profile_row row = { .stack = p->stack_count };
	uint32_t encoding = INTERN_NONE;

	if (!read_sample(p, sample))
		return false;
	array_for (column, &p->columns) {
		if (!column->value || column->event == PROFILE_NONE)
			continue;
		/* A sample whose values are all zero adds nothing, not even its stack. */
		if (encoding == INTERN_NONE) {
			const char *labels = buffer_string(&p->label_fields);

			if (!buffer_check(&p->label_fields, p->err) ||
			    !add_stack(p, sample, &row.leaf))
				return false;
			encoding = intern_add(&p->label_encodings, labels, p->label_fields.size);
			if (encoding == INTERN_NONE)
				return fail_no_memory(p->err);
		}
		if (!find_labels(p, sample, encoding, column->event, &row.labels) ||
		    !amount_of(p, sample.data, column, &row.amount))
			return false;
		row.variance = sampling_variance(row.amount);
		if (!array_push(&p->rows, row))
			return fail_no_memory(p->err);
	}
	return p->stack_count < BATCH_STACKS || flush_batch(p);
}

/* Times before 1970 and negative durations count as unknown. */
static struct wall_extent extent_of(int64_t start, int64_t duration)
{
	return start > 0 ? (struct wall_extent){ start, (uint64_t)start + MAX(duration, 0) }
			 : (struct wall_extent){ 0 };
}

static void add_times(struct profile_origin *origin, struct wall_extent wall)
{
	wall_extent_add(&origin->wall, wall);
	origin->first_time = origin->wall.first;
	origin->last_time = origin->wall.last;
}

/* 0 if it is not a summary. */
static uint64_t summary_id_of(struct pprof_file *file)
{
	uint64_t index = file->numbers[PPROF_COMMENT];
	const char *comment = index < file->strings.count
				      ? pprof_string_at(file, file->job->bytes.data, index)
				      : NULL;

	return comment && starts_with(comment, SUMMARY_ID_COMMENT)
		       ? strtoull(comment + strlen(SUMMARY_ID_COMMENT), NULL, 16)
		       : 0;
}

bool pprof_import(const struct import_job *job)
{
	SCOPED(pprof_importer_free)
	struct pprof_importer p = {
		.into = job->into,
		.err = job->err,
		.total = job->into->total,
	};
	struct cursor c = job->bytes;
	bool is_first = !job->into->events.count;
	struct wire_field field;

	if (!pprof_file_index(&p.file, job))
		return false;
	struct wall_extent wall =
		extent_of(p.file.numbers[PPROF_TIME], p.file.numbers[PPROF_DURATION]);

	if (!import_check_time(job, wall.first) || !read_columns(&p) || !add_events(&p))
		return false;
	wall_extent_add(&p.into->origin.seen, wall);
	if (!wall_span_meets(job->span, wall))
		return true;
	p.slice = job->time_quantum ? wall.first - wall.first % job->time_quantum : 0;
	p.into->origin.id = is_first ? summary_id_of(&p.file) : 0;
	while (wire_take_field(&c, &field))
		if (field.number == PPROF_SAMPLE && !add_sample(&p, field.bytes))
			return false;
	if (!flush_batch(&p))
		return false;
	array_for (column, &p.columns)
		if (column->event != PROFILE_NONE)
			p.into->events.items[column->event].has_stacks |= p.has_stacks;
	add_times(&p.into->origin, wall);
	if (p.file.numbers[PPROF_DROP_FRAMES])
		notify(job->notices, NOTICE_WARNING,
		       "%.300s: its drop_frames pattern is not applied, so stacks keep frames that "
		       "pprof hides; 'go tool pprof -proto' writes a copy without them",
		       job->name);
	return true;
}
