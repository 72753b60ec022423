#include "import/pprof_file.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "import/names.h"

#define MIN_BUDGET (128 * MIB)

enum { BUDGET_PER_BYTE = 128, ENTRY_ID = 1 };

_Static_assert(MAX_IMPORT_SIZE <= UINT32_MAX, "offsets are stored in 32 bits");

PRINTF(4, 0)
static void fail_at(const struct pprof_file *file, const void *at, enum reel_status status,
		    const char *format, va_list values)
{
	const struct import_job *job = file->job;
	char cause[256];

	vsnprintf(cause, sizeof cause, format, values);
	error_set(job->err, status, 0, (const uint8_t *)at - job->bytes.data,
		  "%.200s: %s pprof profile: %s", job->name,
		  status == REEL_CORRUPT ? "corrupt" : "unsupported", cause);
}

bool pprof_fail_corrupt(const struct pprof_file *file, const void *at, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	fail_at(file, at, REEL_CORRUPT, format, values);
	va_end(values);
	return advise(file->job->err,
		      "copy or export it again; the offset is in the uncompressed data");
}

bool pprof_fail_limit(const struct pprof_file *file, const void *at, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	fail_at(file, at, REEL_UNSUPPORTED, format, values);
	va_end(values);
	return advise(file->job->err,
		      "export less of it, or filter it first with 'go tool pprof -proto'");
}

bool pprof_fail_field(const struct pprof_file *file, const void *at, const char *noun)
{
	return pprof_fail_corrupt(file, at, "a field of a %s is malformed", noun);
}

bool pprof_charge(struct pprof_file *file, const void *at, uint64_t bytes)
{
	if (unlikely(bytes > file->budget))
		return pprof_fail_limit(
			file, at, "its stacks, names and labels expand to over %d times its size",
			BUDGET_PER_BYTE);
	file->budget -= bytes;
	return true;
}

bool pprof_read_numbers(const struct pprof_file *file, struct cursor message, const char *noun,
			uint64_t *numbers, size_t count)
{
	struct wire_field field = { 0 };

	memset(numbers, 0, count * sizeof *numbers);
	while (wire_take_field(&message, &field)) {
		if (field.number >= count)
			continue;
		if (field.type != WIRE_VARINT)
			return pprof_fail_field(file, field.start, noun);
		numbers[field.number] = field.value;
	}
	return !message.failed || pprof_fail_field(file, field.start, noun);
}

/* Our exporter escapes unprintable bytes, but not backslashes. So a string is unescaped only if
 * escaping the result would give it back. NULL when memory runs out. */
static const char *intern_unescaped(struct profile *profile, struct cursor text)
{
	SCOPED_BUFFER raw = { 0 };
	SCOPED_BUFFER escaped = { 0 };

	if (memchr(text.data, '\\', text.size)) {
		put_unescaped(&raw, text, "");
		put_printable(&escaped, (const char *)raw.data, raw.size);
		if (raw.failed || escaped.failed)
			return NULL;
		if (escaped.size == text.size && memcmp(escaped.data, text.data, text.size) == 0)
			text = cursor_over(raw.data, raw.size, false);
	}
	uint32_t number = intern_add(&profile->strings, text.data, text.size);

	return number == INTERN_NONE ? NULL : intern_bytes(&profile->strings, number);
}

static bool intern_pprof_string(struct pprof_file *file, struct pprof_string *string)
{
	const uint8_t *text = file->job->bytes.data + string->offset;

	if (memchr(text, 0, string->size))
		return pprof_fail_corrupt(file, text, "a name contains a NUL byte");
	string->interned =
		intern_unescaped(file->job->into, cursor_over(text, string->size, false));
	return string->interned || fail_no_memory(file->job->err);
}

const char *pprof_string_at(struct pprof_file *file, const void *at, uint64_t index)
{
	if (index >= file->strings.count) {
		pprof_fail_corrupt(file, at, "string %" PRIu64 " is used, but there are only %zu",
				   index, file->strings.count);
		return NULL;
	}
	struct pprof_string *string = &file->strings.items[index];

	if (!pprof_charge(file, at, string->size) ||
	    (!string->interned && !intern_pprof_string(file, string)))
		return NULL;
	return string->interned;
}

static bool find_index(const struct pprof_table *table, uint64_t id, size_t *index)
{
	if (pprof_id_is_dense(table, id)) {
		*index = id - 1;
		return true;
	}
	const union map_value *sparse = map_find(&table->index_by_id, id);

	*index = sparse ? sparse->number : 0;
	return sparse;
}

bool pprof_find_entry(const struct pprof_file *file, const void *at,
		      const struct pprof_table *table, uint64_t id, size_t *index)
{
	return find_index(table, id, index) ||
	       pprof_fail_corrupt(file, at, "%s %" PRIu64 " is used but not defined", table->noun,
				  id);
}

/* 0 if the message has none. */
static uint64_t entry_id(struct cursor message)
{
	struct wire_field field;

	while (wire_take_field(&message, &field))
		if (field.number == ENTRY_ID)
			return field.value;
	return 0;
}

static bool check_count(const struct pprof_file *file, const struct wire_field *field, size_t count,
			size_t max, const char *noun)
{
	return count < max ||
	       pprof_fail_limit(file, field->start, "it has more than %zu %ss", max, noun);
}

static bool index_entry(struct pprof_file *file, struct pprof_table *table,
			const struct wire_field *field)
{
	const struct pprof_entry entry = {
		.id = entry_id(field->bytes),
		.offset = field->bytes.data - file->job->bytes.data,
		.size = field->bytes.size,
	};
	size_t index = table->entries.count, other;

	if (!check_count(file, field, index, MAX_PPROF_ENTRIES, table->noun))
		return false;
	if (!entry.id)
		return pprof_fail_corrupt(file, field->start, "a %s has no id", table->noun);
	if (find_index(table, entry.id, &other))
		return pprof_fail_corrupt(file, field->start, "%s %" PRIu64 " is defined twice",
					  table->noun, entry.id);
	if (entry.id != index + 1) {
		union map_value *sparse = map_insert(&table->index_by_id, entry.id);

		if (!sparse)
			return fail_no_memory(file->job->err);
		sparse->number = index;
	}
	return array_push(&table->entries, entry) || fail_no_memory(file->job->err);
}

static bool index_string(struct pprof_file *file, const struct wire_field *field)
{
	const struct pprof_string string = {
		.offset = field->bytes.data - file->job->bytes.data,
		.size = field->bytes.size,
	};

	if (!file->strings.count && string.size)
		return pprof_fail_corrupt(file, field->start, "its first string is not empty");
	return check_count(file, field, file->strings.count, MAX_PPROF_ENTRIES, "string") &&
	       (array_push(&file->strings, string) || fail_no_memory(file->job->err));
}

/* Whether a top-level field has the wire type that profile.proto gives it. */
static bool has_valid_type(const struct wire_field *field)
{
	if (field->number >= PPROF_FIELDS || field->number == PPROF_COMMENT)
		return true;
	bool is_bytes = field->number <= PPROF_STRING || field->number == PPROF_PERIOD_TYPE;

	return field->type == (is_bytes ? WIRE_BYTES : WIRE_VARINT);
}

static bool index_field(struct pprof_file *file, const struct wire_field *field)
{
	if (!has_valid_type(field))
		return pprof_fail_corrupt(file, field->start,
					  "field %" PRIu64 " has the wrong wire type",
					  field->number);
	switch (field->number) {
	case PPROF_SAMPLE_TYPE:
		return check_count(file, field, file->sample_types.count, MAX_SAMPLE_TYPES,
				   "sample type") &&
		       (array_push(&file->sample_types, field->bytes) ||
			fail_no_memory(file->job->err));
	case PPROF_MAPPING:
		return index_entry(file, &file->mappings, field);
	case PPROF_LOCATION:
		return index_entry(file, &file->locations, field);
	case PPROF_FUNCTION:
		return index_entry(file, &file->functions, field);
	case PPROF_STRING:
		return index_string(file, field);
	case PPROF_COMMENT:
		/* Only a lone comment can be an id: pprof keeps those of all that it merges. */
		file->numbers[PPROF_COMMENT] =
			!file->comment_fields++ && field->type == WIRE_VARINT ? field->value : 0;
		return true;
	default:
		if (field->number < PPROF_FIELDS)
			file->numbers[field->number] = field->value;
		return true;
	}
}

bool pprof_file_index(struct pprof_file *file, const struct import_job *job)
{
	struct cursor c = job->bytes;
	struct wire_field field = { 0 };

	*file = (struct pprof_file){
		.job = job,
		.mappings.noun = "mapping",
		.locations.noun = "location",
		.functions.noun = "function",
		.budget = MIN_BUDGET + (uint64_t)BUDGET_PER_BYTE * c.size,
	};
	while (wire_take_field(&c, &field))
		if (!index_field(file, &field))
			return false;
	if (c.failed)
		return pprof_fail_corrupt(file, field.start, "a field is truncated or malformed");
	if (!file->strings.count || !file->sample_types.count)
		return pprof_fail_corrupt(file, c.data + c.size, "it ends without a %s",
					  file->strings.count ? "sample type" : "string table");
	return (file->mapped =
			allocate(file->mappings.entries.count, sizeof *file->mapped, job->err)) &&
	       (file->frames_by_location = allocate(file->locations.entries.count,
						    sizeof *file->frames_by_location, job->err)) &&
	       (file->decoded_functions = allocate(file->functions.entries.count,
						   sizeof *file->decoded_functions, job->err));
}

static void pprof_table_free(struct pprof_table *table)
{
	array_free(&table->entries);
	map_free(&table->index_by_id);
}

void pprof_file_free(struct pprof_file *file)
{
	array_free(&file->sample_types);
	array_free(&file->strings);
	pprof_table_free(&file->mappings);
	pprof_table_free(&file->locations);
	pprof_table_free(&file->functions);
	free(file->mapped);
	free(file->frames_by_location);
	free(file->decoded_functions);
}

/* Whether the message is well formed, and has a field with this number and type. */
static bool has_field(struct cursor message, uint64_t number, enum wire_type type)
{
	struct wire_field field;
	bool found = false;

	while (wire_take_field(&message, &field))
		found |= field.number == number && field.type == type;
	return found && !message.failed;
}

/* The format has no magic number, so this counts the signs of it that come before any fault. */
bool pprof_detect(struct cursor head)
{
	struct wire_field field;
	size_t signs = 0, strings = 0;

	while (signs < 2 && wire_take_field(&head, &field) && has_valid_type(&field)) {
		struct cursor message = field.bytes;

		switch (field.number) {
		case PPROF_SAMPLE_TYPE:
		case PPROF_PERIOD_TYPE:
			signs += has_field(message, TYPE_NAME, WIRE_VARINT) +
				 has_field(message, TYPE_UNIT, WIRE_VARINT);
			break;
		case PPROF_SAMPLE:
			signs += has_field(message, SAMPLE_VALUES, WIRE_BYTES) ||
				 has_field(message, SAMPLE_VALUES, WIRE_VARINT);
			break;
		case PPROF_MAPPING:
		case PPROF_LOCATION:
		case PPROF_FUNCTION:
			signs += has_field(message, ENTRY_ID, WIRE_VARINT);
			break;
		case PPROF_STRING:
			/* The first string is always empty, and the second is not. */
			if (!strings && message.size)
				return false;
			signs += ++strings <= 2 && (strings == 1 || message.size);
			break;
		default:
			break;
		}
	}
	return signs >= 2;
}
