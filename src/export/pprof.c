#include "export/pprof.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/kernel_names.h"
#include "base/protobuf.h"
#include "export/spool.h"
#include "profile/pprof_fields.h"
#include "profile/type_names.h"

/* What the locations that were written say about a DSO. */
struct mapping_use {
	uint32_t id; /* 0 for what pprof should see as unmapped */
	size_t locations;
	bool has_functions, has_lines;
};

struct pprof_writer {
	const struct profile *profile;
	struct spool spool;
	bool failed;		     /* memory ran out */
	struct buffer message, part; /* a field of the profile, and a field of that */
	struct intern strings, functions;
	size_t column_count;
	id_list column_by_event;
	ARRAY(struct buffer) labels_by_set;
	id_list location_by_frame; /* 0 until it is used */
	id_list locations;	   /* the innermost frame of each */
	ARRAY(struct mapping_use) by_dso;
};

static void pprof_writer_free(struct pprof_writer *p)
{
	spool_free(&p->spool);
	buffer_free(&p->message);
	buffer_free(&p->part);
	intern_free(&p->strings);
	intern_free(&p->functions);
	array_free(&p->column_by_event);
	array_for (labels, &p->labels_by_set)
		buffer_free(labels);
	array_free(&p->labels_by_set);
	array_free(&p->location_by_frame);
	array_free(&p->locations);
	array_free(&p->by_dso);
}

static bool end_message(struct pprof_writer *p, unsigned field, struct reel_error *err)
{
	put_proto_message(&p->spool.text, field, &p->message);
	return p->failed ? fail_no_memory(err) : spool_spill(&p->spool, err);
}

static uint32_t string_id(struct pprof_writer *p, const char *string)
{
	uint32_t id = intern_add(&p->strings, string, strlen(string));

	p->failed |= id == INTERN_NONE;
	return id;
}

static void put_type(struct pprof_writer *p, unsigned field, uint32_t name, const char *unit)
{
	put_proto_varint(&p->message, TYPE_NAME, name);
	put_proto_varint(&p->message, TYPE_UNIT, string_id(p, unit));
	put_proto_message(&p->spool.text, field, &p->message);
}

/* The first value of a sample is its count, and then comes a weight for each event. */
static bool put_types(struct pprof_writer *p)
{
	SCOPED(intern_free) struct intern taken = { 0 };
	const struct profile_event *shown = NULL;
	uint32_t shown_name = 0;

	string_id(p, "");
	put_type(p, PPROF_SAMPLE_TYPE, string_id(p, SAMPLE_COUNT_TYPE), "count");
	for (uint32_t id = 0; id < p->profile->events.count; id++) {
		const struct profile_event *event = &p->profile->events.items[id];

		if (!event_has_type(event))
			continue;
		const char *name = event_type_name(p->profile, id, &taken);

		if (!name)
			return false;
		put_type(p, PPROF_SAMPLE_TYPE, string_id(p, name), profile_event_unit(event));
		p->column_by_event.items[id] = p->column_count++;
		if (!shown || (!shown->total.samples && event->total.samples)) {
			shown = event;
			shown_name = string_id(p, name);
		}
	}
	if (shown) {
		put_proto_varint(&p->spool.text, PPROF_DEFAULT_TYPE, shown_name);
		put_type(p, PPROF_PERIOD_TYPE, shown_name, profile_event_unit(shown));
		put_proto_varint(&p->spool.text, PPROF_PERIOD,
				 shown->total.weight / (shown->total.samples ?: 1));
	}
	return !p->failed;
}

static const struct buffer *encoded_labels(struct pprof_writer *p, const struct profile_row *row)
{
	const struct label_set *set = profile_labels_of(p->profile, row);
	struct buffer *b = &p->labels_by_set.items[row->labels];

	if (likely(b->size))
		return b;
	for (const struct label *label = set->labels; label < set->labels + set->count; label++) {
		int64_t value = label->string ? string_id(p, label->string) : label->number;

		put_proto_varint(&p->part, LABEL_KEY, string_id(p, label->key));
		put_proto_varint(&p->part, label->string ? LABEL_STRING : LABEL_NUMBER, value);
		put_proto_message(b, SAMPLE_LABEL, &p->part);
	}
	p->failed |= b->failed;
	return b;
}

static NOINLINE uint32_t add_location(struct pprof_writer *p, uint32_t id)
{
	const struct profile_frame *frame = profile_frame(p->profile, id);
	struct mapping_use *use = &p->by_dso.items[frame->dso];

	use->locations++;
	use->has_functions |= frame->function != PROFILE_NONE;
	use->has_lines |= frame->line != 0;
	p->failed |= !array_push(&p->locations, id);
	return p->location_by_frame.items[id] = p->locations.count;
}

static void put_locations(struct pprof_writer *p, uint32_t stack)
{
	const struct stack_node *nodes = p->profile->stacks.nodes.items;

	while (stack != STACK_ROOT) {
		uint32_t frame = nodes[stack].frame;

		put_uleb(&p->part, p->location_by_frame.items[frame] ?: add_location(p, frame));
		/* --max-stack may have cut the outer frames of the last location. */
		for (unsigned levels = profile_frame(p->profile, frame)->inline_depth + 1;
		     levels && stack; levels--)
			stack = nodes[stack].caller;
	}
}

static bool write_sample(struct pprof_writer *p, const struct profile_row *row,
			 struct reel_error *err)
{
	const struct buffer *labels = encoded_labels(p, row);
	size_t column = p->column_by_event.items[profile_labels_of(p->profile, row)->event];

	put_locations(p, row->stack);
	put_proto_message(&p->message, SAMPLE_LOCATIONS, &p->part);
	put_uleb(&p->part, row->amount.samples);
	put_repeated(&p->part, 0, column);
	put_uleb(&p->part, row->amount.weight);
	put_repeated(&p->part, 0, p->column_count - column - 1);
	put_proto_message(&p->message, SAMPLE_VALUES, &p->part);
	put_bytes(&p->message, labels->data, labels->size);
	return end_message(p, PPROF_SAMPLE, err);
}

static bool is_mapped(const struct pprof_writer *p, uint32_t dso)
{
	return p->by_dso.items[dso].locations && !p->profile->dsos.items[dso].is_unknown;
}

static bool is_program(const struct profile_dso *dso)
{
	return dso->kind == CODE_USER && dso->name[0] != '[' && !ends_with(dso->name, ".so") &&
	       !strstr(dso->name, ".so.");
}

static bool write_mapping(struct pprof_writer *p, uint32_t index, uint32_t id,
			  struct reel_error *err)
{
	const struct profile_dso *dso = &p->profile->dsos.items[index];
	struct mapping_use *use = &p->by_dso.items[index];
	bool is_image = dso->kind == CODE_KERNEL && mmap_path_is_kernel_image(dso->path);
	struct buffer *b = &p->message;

	use->id = id;
	put_proto_varint(b, MAPPING_ID, id);
	put_proto_varint(b, MAPPING_START, dso->start);
	put_proto_varint(b, MAPPING_LIMIT, dso->end);
	put_proto_varint(b, MAPPING_OFFSET, dso->file_offset);
	put_proto_varint(b, MAPPING_PATH,
			 string_id(p, is_image ? KERNEL_DSO_NAME "_text" : dso->path));
	put_proto_varint(b, MAPPING_BUILD_ID, string_id(p, describe_build_id(&dso->build_id).text));
	/* Where these are unset, pprof looks for the binary itself. */
	put_proto_varint(b, MAPPING_HAS_FUNCTIONS, use->has_functions);
	put_proto_varint(b, MAPPING_HAS_FILES, use->has_lines);
	put_proto_varint(b, MAPPING_HAS_LINES, use->has_lines);
	put_proto_varint(b, MAPPING_HAS_INLINES, use->has_lines);
	return end_message(p, PPROF_MAPPING, err);
}

/* pprof takes the first for the main program, and Parca wants ids in the order of the table. */
static bool write_mappings(struct pprof_writer *p, struct reel_error *err)
{
	uint32_t program = PROFILE_NONE, count = 0;

	for (uint32_t dso = 0; dso < p->by_dso.count; dso++)
		if (is_mapped(p, dso) && is_program(&p->profile->dsos.items[dso]) &&
		    (program == PROFILE_NONE ||
		     p->by_dso.items[dso].locations > p->by_dso.items[program].locations))
			program = dso;
	if (program != PROFILE_NONE && !write_mapping(p, program, ++count, err))
		return false;
	for (uint32_t dso = 0; dso < p->by_dso.count; dso++)
		if (is_mapped(p, dso) && dso != program && !write_mapping(p, dso, ++count, err))
			return false;
	return true;
}

/* All that an entry of pprof's function table holds. */
struct function_entry {
	uint32_t name, file;
};

static uint32_t function_entry_of(struct pprof_writer *p, const struct profile_frame *frame)
{
	struct function_entry entry = { .name = string_id(
						p, profile_function_of(p->profile, frame)->name) };

	entry.file = string_id(p, frame->file ?: "");
	uint32_t id = intern_add(&p->functions, &entry, sizeof entry);

	p->failed |= id == INTERN_NONE;
	return id + 1;
}

static bool write_location(struct pprof_writer *p, size_t index, struct reel_error *err)
{
	const struct profile_frame *frame = profile_frame(p->profile, p->locations.items[index]);
	const struct profile_frame *real = frame + frame->inline_depth;

	put_proto_varint(&p->message, LOCATION_ID, index + 1);
	put_proto_varint(&p->message, LOCATION_MAPPING, p->by_dso.items[frame->dso].id);
	put_proto_varint(&p->message, LOCATION_ADDRESS, profile_address_of(p->profile, frame));
	for (; frame <= real && frame->function != PROFILE_NONE; frame++) {
		put_proto_varint(&p->part, LINE_FUNCTION, function_entry_of(p, frame));
		put_proto_varint(&p->part, LINE_NUMBER, frame->line);
		put_proto_message(&p->message, LOCATION_LINE, &p->part);
	}
	return end_message(p, PPROF_LOCATION, err);
}

/* It has no system name, or pprof would take the name for a mangled one and shorten it. */
static bool write_function(struct pprof_writer *p, size_t index, struct reel_error *err)
{
	const struct function_entry *entry = intern_bytes(&p->functions, index);

	put_proto_varint(&p->message, FUNCTION_ID, index + 1);
	put_proto_varint(&p->message, FUNCTION_NAME, entry->name);
	put_proto_varint(&p->message, FUNCTION_FILE, entry->file);
	return end_message(p, PPROF_FUNCTION, err);
}

/* Each table refers only to those that follow it, and so adds to them as it is written. */
static bool write_tables(struct pprof_writer *p, struct reel_error *err)
{
	array_for (row, &p->profile->rows)
		if (!write_sample(p, row, err))
			return false;
	if (!write_mappings(p, err))
		return false;
	for (size_t i = 0; i < p->locations.count; i++)
		if (!write_location(p, i, err))
			return false;
	for (size_t i = 0; i < p->functions.entries.count; i++)
		if (!write_function(p, i, err))
			return false;
	array_for (string, &p->strings.entries) {
		put_printable(&p->message, string->bytes, string->size);
		if (!end_message(p, PPROF_STRING, err))
			return false;
	}
	return true;
}

static void put_summary_id(struct pprof_writer *p, uint64_t id)
{
	char comment[64];

	snprintf(comment, sizeof comment, SUMMARY_ID_COMMENT "%016" PRIx64, id);
	put_proto_varint(&p->spool.text, PPROF_COMMENT, string_id(p, comment));
}

bool pprof_export(const struct profile *profile, const struct pprof_options *options,
		  struct output_file *out, struct reel_error *err)
{
	SCOPED(pprof_writer_free) struct pprof_writer p = { .profile = profile, .spool.out = out };
	const struct profile_origin *origin = &profile->origin;

	if (!spool_start_gzip(&p.spool, options->workers, err))
		return false;
	if (!array_extend(&p.column_by_event, profile->events.count) ||
	    !array_extend(&p.labels_by_set, profile->label_sets.entries.count) ||
	    !array_extend(&p.location_by_frame, profile->frames.count) ||
	    !array_extend(&p.by_dso, profile->dsos.count) || !put_types(&p))
		return fail_no_memory(err);
	put_proto_varint(&p.spool.text, PPROF_TIME, origin->wall.first);
	put_proto_varint(&p.spool.text, PPROF_DURATION, origin->wall.last - origin->wall.first);
	if (options->summary_id)
		put_summary_id(&p, options->summary_id);
	return write_tables(&p, err) && spool_finish(&p.spool, err);
}
