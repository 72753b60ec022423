#include "export/pprof.h"

#include <ctype.h>

#include "export/spool.h"
#include "export/strands.h"
#include "export/sums.h"
#include "export/varint.h"
#include "export/wall_clock.h"

/* The fields of profile.proto. */
// clang-format off
enum {
	PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION,
	PROFILE_FUNCTION, PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD, PROFILE_DEFAULT_TYPE = 14,
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum {
	MAPPING_ID = 1, MAPPING_START, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_PATH, MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS, MAPPING_HAS_FILES, MAPPING_HAS_LINES, MAPPING_HAS_INLINES,
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };
// clang-format on

struct mapping_facts {
	const struct dso *dso;
	uint32_t id; /* 0 for what pprof should see as unmapped */
	size_t locations;
	bool has_functions, has_lines;
};

struct pprof {
	struct analysis *analysis;
	struct strands strands;
	ARRAY(const struct stack *) stacks;
	struct sums sums; /* by stack and strand */

	struct spool spool;
	bool failed;		     /* for want of memory */
	struct buffer message, part; /* a field of the profile, and a field of that */
	struct intern strings, type_names, functions;
	size_t event_count;
	ARRAY(uint32_t) column_by_event;
	ARRAY(struct buffer) labels_by_strand;
	ARRAY(uint32_t) location_by_frame;
	ARRAY(const struct frame *) locations;
	ARRAY(struct mapping_facts) by_dso;
};

static void pprof_free(struct pprof *p)
{
	strands_free(&p->strands);
	array_free(&p->stacks);
	sums_free(&p->sums);
	spool_free(&p->spool);
	buffer_free(&p->message);
	buffer_free(&p->part);
	intern_free(&p->strings);
	intern_free(&p->type_names);
	intern_free(&p->functions);
	array_free(&p->column_by_event);
	array_for (labels, &p->labels_by_strand)
		buffer_free(labels);
	array_free(&p->labels_by_strand);
	array_free(&p->location_by_frame);
	array_free(&p->locations);
	array_free(&p->by_dso);
}

void pprof_prepare(struct analysis_options *options)
{
	options->source_lines = true;
}

static bool add_sample(void *context, const struct resolved_sample *sample, struct reel_error *err)
{
	struct pprof *p = context;
	uint32_t strand = strand_of(&p->strands, sample);

	return (strand != INTERN_NONE &&
		(sample->stack->id < p->stacks.count || array_push(&p->stacks, sample->stack)) &&
		sums_add(&p->sums, sample->stack->id, strand, sample->weight)) ||
	       fail_no_memory(err);
}

static void put_number(struct buffer *b, unsigned field, uint64_t value)
{
	if (!value)
		return;
	put_u8(b, field << 3);
	put_varint(b, value);
}

static void put_sized(struct buffer *b, unsigned field, const void *bytes, size_t size)
{
	put_u8(b, field << 3 | 2);
	put_varint(b, size);
	put_bytes(b, bytes, size);
}

/* Leaves `inner` empty, for the next. */
static void put_nested(struct buffer *b, unsigned field, struct buffer *inner)
{
	put_sized(b, field, inner->data, inner->size);
	b->failed |= inner->failed;
	inner->size = 0;
}

static bool end_message(struct pprof *p, unsigned field, struct reel_error *err)
{
	put_nested(&p->spool.text, field, &p->message);
	return p->failed ? fail_no_memory(err) : spool_spill(&p->spool, err);
}

static uint32_t string_of(struct pprof *p, const char *text)
{
	uint32_t number = intern_add(&p->strings, text, strlen(text));

	p->failed |= number == INTERN_NONE;
	return number;
}

/* Fleet stores want an identifier, and know time on a CPU as "cpu". */
static uint32_t name_type(struct pprof *p, const struct stream_event *event, enum time_kind kind)
{
	static const char *const times[] = {
		[TIME_CPU] = "cpu", [TIME_OFF] = "off_cpu", [TIME_WALL] = "wall"
	};
	size_t taken = p->type_names.entries.count;
	bool is_first_time = event->weighs_time && intern_find(&p->type_names, times[kind],
							       strlen(times[kind])) == INTERN_NONE;
	SCOPED_BUFFER name = { 0 };

	for (const char *at = is_first_time ? times[kind] : event->name; *at; at++)
		put_u8(&name, isascii(*at) && isalnum(*at) ? *at : '_');
	while (!name.failed && intern_add(&p->type_names, name.data, name.size) < taken)
		put_format(&name, "_%u", event->index + 1);
	p->failed |= name.failed;
	return string_of(p, buffer_string(&name));
}

static void put_type(struct pprof *p, unsigned field, uint32_t name, bool is_time)
{
	put_number(&p->message, TYPE_NAME, name);
	put_number(&p->message, TYPE_UNIT, string_of(p, is_time ? "nanoseconds" : "count"));
	put_nested(&p->spool.text, field, &p->message);
}

/* The first value of a sample is its count, and then comes the weight of each event. */
static bool put_types(struct pprof *p, enum time_kind kind)
{
	const struct stream_event *shown = NULL;
	uint32_t shown_name = 0;

	if (string_of(p, "") != 0 || !intern_string(&p->type_names, "samples") ||
	    !array_extend(&p->column_by_event, analysis_event_count(p->analysis)))
		return false;
	put_type(p, PROFILE_SAMPLE_TYPE, string_of(p, "samples"), false);
	for (size_t i = 0; i < analysis_event_count(p->analysis); i++) {
		const struct stream_event *event = analysis_event_at(p->analysis, i);

		if (!event->is_selected && !event->samples)
			continue;
		uint32_t name = name_type(p, event, kind);

		put_type(p, PROFILE_SAMPLE_TYPE, name, event->weighs_time);
		p->column_by_event.items[i] = p->event_count++;
		if (!shown || (!shown->samples && event->samples)) {
			shown = event;
			shown_name = name;
		}
	}
	if (shown) {
		put_number(&p->spool.text, PROFILE_DEFAULT_TYPE, shown_name);
		put_type(p, PROFILE_PERIOD_TYPE, shown_name, shown->weighs_time);
		put_number(&p->spool.text, PROFILE_PERIOD, shown->weight / (shown->samples ?: 1));
	}
	return !p->failed;
}

static void put_times(struct pprof *p)
{
	const struct analysis_totals *totals = analysis_totals(p->analysis);

	put_number(&p->spool.text, PROFILE_TIME, wall_clock_at(p->analysis, totals->first_time));
	put_number(&p->spool.text, PROFILE_DURATION, totals->last_time - totals->first_time);
}

static void put_label(struct pprof *p, struct buffer *b, const char *key, unsigned field,
		      int64_t value)
{
	put_number(&p->part, LABEL_KEY, string_of(p, key));
	put_number(&p->part, field, value);
	put_nested(b, SAMPLE_LABEL, &p->part);
}

static bool make_labels(struct pprof *p)
{
	if (!array_extend(&p->labels_by_strand, p->strands.all.count))
		return false;
	for (size_t i = 0; i < p->strands.all.count; i++) {
		const struct thread *thread = p->strands.all.items[i].thread;
		struct buffer *b = &p->labels_by_strand.items[i];

		put_label(p, b, "comm", LABEL_TEXT, string_of(p, thread->comm));
		put_label(p, b, "pid", LABEL_NUMBER, thread->pid);
		put_label(p, b, "tid", LABEL_NUMBER, thread->tid);
		p->failed |= b->failed;
	}
	return !p->failed;
}

static NOINLINE uint32_t add_location(struct pprof *p, const struct frame *frame)
{
	if (!array_extend(&p->location_by_frame, (size_t)frame->id + 1) ||
	    !array_extend(&p->by_dso, (size_t)frame->dso->id + 1) ||
	    !array_push(&p->locations, frame)) {
		p->failed = true;
		return 0;
	}
	struct mapping_facts *facts = &p->by_dso.items[frame->dso->id];

	facts->dso = frame->dso;
	facts->locations++;
	facts->has_functions |= frame->function != NULL;
	facts->has_lines |= frame->line != 0;
	return p->location_by_frame.items[frame->id] = p->locations.count;
}

/* A location is a place: its innermost frame, and all into which that was inlined. */
static uint32_t location_of(struct pprof *p, const struct frame *frame)
{
	if (frame->id < p->location_by_frame.count && p->location_by_frame.items[frame->id])
		return p->location_by_frame.items[frame->id];
	return add_location(p, frame);
}

static bool write_sample(struct pprof *p, const struct sum *sum, struct reel_error *err)
{
	const struct stack *stack = p->stacks.items[sum->item];
	const struct buffer *labels = &p->labels_by_strand.items[sum->group];
	size_t column = p->column_by_event.items[p->strands.all.items[sum->group].event->index];

	for (size_t i = 0; i < stack->depth; i += 1 + stack->frames[i]->inline_depth)
		put_varint(&p->part, location_of(p, stack->frames[i]));
	put_nested(&p->message, SAMPLE_LOCATIONS, &p->part);
	put_varint(&p->part, sum->samples);
	put_repeated(&p->part, 0, column);
	put_varint(&p->part, sum->weight);
	put_repeated(&p->part, 0, p->event_count - column - 1);
	put_nested(&p->message, SAMPLE_VALUES, &p->part);
	put_bytes(&p->message, labels->data, labels->size);
	return end_message(p, PROFILE_SAMPLE, err);
}

static bool is_mapped(const struct mapping_facts *facts)
{
	return facts->dso && !facts->dso->is_unknown;
}

static bool is_program(const struct dso *dso)
{
	return dso->kind == CODE_USER && dso->name[0] != '[' && !ends_with(dso->name, ".so") &&
	       !strstr(dso->name, ".so.");
}

static bool write_mapping(struct pprof *p, struct mapping_facts *facts, uint32_t id,
			  struct reel_error *err)
{
	const struct dso *dso = facts->dso;
	bool is_image = dso->kind == CODE_KERNEL && starts_with(dso->path, "[kernel.");
	struct buffer *b = &p->message;

	facts->id = id;
	put_number(b, MAPPING_ID, id);
	put_number(b, MAPPING_START, dso->start);
	put_number(b, MAPPING_LIMIT, dso->end);
	put_number(b, MAPPING_OFFSET, dso->file_offset);
	put_number(b, MAPPING_PATH, string_of(p, is_image ? "[kernel.kallsyms]_text" : dso->path));
	put_number(b, MAPPING_BUILD_ID, string_of(p, describe_build_id(&dso->build_id).text));
	/* Where these are unset, pprof looks for the binary itself. */
	put_number(b, MAPPING_HAS_FUNCTIONS, facts->has_functions);
	put_number(b, MAPPING_HAS_FILES, facts->has_lines);
	put_number(b, MAPPING_HAS_LINES, facts->has_lines);
	put_number(b, MAPPING_HAS_INLINES, facts->has_lines);
	return end_message(p, PROFILE_MAPPING, err);
}

/* pprof takes the first for the main program, and Parca wants ids in the order of the table. */
static bool write_mappings(struct pprof *p, struct reel_error *err)
{
	struct mapping_facts *program = NULL;
	uint32_t count = 0;

	array_for (facts, &p->by_dso)
		if (is_mapped(facts) && is_program(facts->dso) &&
		    (!program || facts->locations > program->locations))
			program = facts;
	if (program && !write_mapping(p, program, ++count, err))
		return false;
	array_for (facts, &p->by_dso)
		if (is_mapped(facts) && !facts->id && !write_mapping(p, facts, ++count, err))
			return false;
	return true;
}

struct function_key {
	uint32_t name, file;
};

static uint32_t function_of(struct pprof *p, const struct frame *frame)
{
	struct function_key key = { .name = string_of(p, frame->function->name) };

	key.file = string_of(p, frame->file ?: "");
	uint32_t number = intern_add(&p->functions, &key, sizeof key);

	p->failed |= number == INTERN_NONE;
	return number + 1;
}

static bool write_location(struct pprof *p, size_t index, struct reel_error *err)
{
	const struct frame *place = p->locations.items[index];

	put_number(&p->message, LOCATION_ID, index + 1);
	put_number(&p->message, LOCATION_MAPPING, p->by_dso.items[place->dso->id].id);
	put_number(&p->message, LOCATION_ADDRESS, frame_address(place));
	for (const struct frame *frame = place; frame <= real_frame(place) && frame->function;
	     frame++) {
		put_number(&p->part, LINE_FUNCTION, function_of(p, frame));
		put_number(&p->part, LINE_NUMBER, frame->line);
		put_nested(&p->message, LOCATION_LINE, &p->part);
	}
	return end_message(p, PROFILE_LOCATION, err);
}

/* It has no system name, or pprof would take the name for a mangled one and cut it down. */
static bool write_function(struct pprof *p, size_t index, struct reel_error *err)
{
	const struct function_key *key = intern_bytes(&p->functions, index);

	put_number(&p->message, FUNCTION_ID, index + 1);
	put_number(&p->message, FUNCTION_NAME, key->name);
	put_number(&p->message, FUNCTION_FILE, key->file);
	return end_message(p, PROFILE_FUNCTION, err);
}

/* Each table refers only to those that follow it, and so adds to them as it is written. */
static bool write_tables(struct pprof *p, struct reel_error *err)
{
	array_for (sum, &p->sums.all)
		if (!write_sample(p, sum, err))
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
		if (!end_message(p, PROFILE_STRING, err))
			return false;
	}
	return true;
}

bool pprof_export(struct analysis *analysis, enum time_kind time_kind, struct output_file *out,
		  struct reel_error *err)
{
	SCOPED(pprof_free) struct pprof p = { .analysis = analysis, .spool.out = out };
	const struct profile_sink sink = { .context = &p, .add = add_sample };

	if (!analysis_read(analysis, &sink, err) ||
	    !spool_start_gzip(&p.spool, analysis_workers(analysis), err))
		return false;
	if (!put_types(&p, time_kind) || !make_labels(&p))
		return fail_no_memory(err);
	put_times(&p);
	return write_tables(&p, err) && spool_finish(&p.spool, err);
}
