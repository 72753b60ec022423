#include "view/script/script.h"

#include <inttypes.h>

#include "analysis/sample_stream.h"
#include "view/record_text.h"
#include "view/script/columns.h"
#include "view/script/details.h"

enum {
	COMM_WIDTH = 16,
	TID_WIDTH = 7,
	PREFIX_CACHE_BITS = 6,
	CHUNK = 80, /* short strings are copied in whole chunks, which is faster than exactly */
	FRAME_FIELDS = SHOW_SYM | SHOW_SYMOFF | SHOW_DSO | SHOW_DSOFF,
};

/* How one event's samples are shown. */
struct script_layout {
	uint32_t fields;
	bool shows_stack;
	bool uses_frame_text;
	struct buffer name; /* aligned, with its colon */
};

/* The start of a line, up to the fraction of its time. Neighbouring samples mostly share one. */
struct line_prefix {
	const struct thread *thread;
	const struct script_layout *layout;
	uint64_t second;
	int32_t cpu;
	uint32_t size;
	uint8_t text[64];
};

struct script {
	const struct script_options *options;
	const struct metadata *metadata;
	struct output_file *out;
	ARRAY(struct script_layout) layouts;
	uint32_t frame_fields; /* those of the first event that shows frames */
	bool has_frame_fields;
	uint64_t time_origin; /* for relative times; 0 before the first line */
};

/* In the first column, a space would make a parser see a frame, and # a comment. */
static void put_escaped_comm(struct buffer *out, const char *name, unsigned width)
{
	SCOPED_BUFFER text = { 0 };

	if (*name == ' ' || *name == '#')
		put_format(&text, "\\x%02x", *name++);
	put_printable(&text, name, strlen(name));
	put_format(out, "%*s ", width, text.size || width ? buffer_string(&text) : "\\x00");
	out->failed |= text.failed;
}

static inline void put_comm(struct buffer *out, const char *name, unsigned width)
{
	size_t size = strlen(name);
	uint8_t *to = buffer_room(out, COMM_WIDTH + size + 1);

	if (unlikely(!to || (uint8_t)*name <= '#' || !is_plain((const uint8_t *)name, size))) {
		put_escaped_comm(out, name, width);
		return;
	}
	to = mempcpy(write_padding(to, width, size), name, size);
	*to++ = ' ';
	out->size = to - out->data;
}

static inline uint8_t *write_thread(uint8_t *to, const struct thread *thread, uint32_t fields)
{
	to = write_right_signed(to, fields & SHOW_PID ? thread->pid : thread->tid, TID_WIDTH);
	if (unlikely(fields & SHOW_PID && fields & SHOW_TID)) {
		*to++ = '/';
		uint8_t *end = write_signed(to, thread->tid);

		to = write_padding(end, TID_WIDTH, end - to);
	}
	*to++ = ' ';
	return to;
}

static inline uint8_t *write_cpu(uint8_t *to, int32_t cpu)
{
	*to++ = '[';
	if (likely(cpu >= 0 && cpu < 1000))
		to = write_decimal_digits(to, cpu, 3);
	else
		to = cpu == -1 ? mempcpy(to, "-01", 3) : write_signed(to, cpu);
	return mempcpy(to, "] ", 2);
}

static inline uint8_t *write_chunks(uint8_t *to, const void *from, size_t size)
{
	memcpy(to, from, CHUNK);
	for (size_t at = CHUNK; unlikely(at < size); at += CHUNK)
		memcpy(to + at, (const uint8_t *)from + at, CHUNK);
	return to + size;
}

static inline uint8_t *write_fraction(uint8_t *to, uint64_t time, bool in_nanoseconds)
{
	uint32_t ns = time % NS_PER_SECOND;

	*to++ = '.';
	to = write_decimal_digits(to, ns / 1000, 6);
	if (in_nanoseconds)
		to = write_decimal_digits(to, ns % 1000, 3);
	return mempcpy(to, ": ", 2);
}

/* What starts the line of a sample or of another record, up to the fraction of its time. */
static void put_prefix(const struct script *script, const struct script_layout *layout,
		       const struct resolved_sample *sample, uint64_t time, struct buffer *out)
{
	bool in_nanoseconds = script->options->in_nanoseconds;
	uint32_t fields = layout->fields;
	uint8_t *to;

	if (fields & SHOW_COMM)
		put_comm(out, sample->thread->comm, layout->shows_stack ? 0 : COMM_WIDTH);
	if (!(to = buffer_room(out, 4 * COLUMN_ROOM)))
		return;
	if (fields & (SHOW_PID | SHOW_TID))
		to = write_thread(to, sample->thread, fields);
	if (fields & SHOW_CPU)
		to = write_cpu(to, sample->cpu);
	if (unlikely(fields & (SHOW_MISC | SHOW_TOD))) {
		out->size = to - out->data;
		if (fields & SHOW_MISC)
			put_misc(out, sample->record);
		if (fields & SHOW_TOD)
			put_tod_field(out, sample_wall_time(sample), in_nanoseconds);
		if (!(to = buffer_room(out, 2 * COLUMN_ROOM)))
			return;
	}
	if (fields & SHOW_TIME)
		to = write_right(to, time / NS_PER_SECOND, 5);
	out->size = to - out->data;
}

static inline bool is_prefix_of(const struct line_prefix *known, const struct script_layout *layout,
				const struct resolved_sample *sample)
{
	return known->thread == sample->thread && known->layout == layout &&
	       known->cpu == sample->cpu;
}

/* Two-way set-associative: direct mapping thrashes on two busy threads. */
static inline struct line_prefix *prefix_slot(const struct script_layout *layout,
					      const struct resolved_sample *sample, void *scratch)
{
	uint64_t key = (uintptr_t)sample->thread + (uintptr_t)layout + sample->cpu;
	struct line_prefix *pair = (struct line_prefix *)scratch +
				   2 * (key * 0x9e3779b97f4a7c15 >> (65 - PREFIX_CACHE_BITS));

	return pair + (pair->thread && !is_prefix_of(pair, layout, sample));
}

static inline void put_cached_prefix(const struct script *script,
				     const struct script_layout *layout,
				     const struct resolved_sample *sample, uint64_t time,
				     void *scratch, struct buffer *out)
{
	struct line_prefix *known = prefix_slot(layout, sample, scratch);
	uint64_t second = time / NS_PER_SECOND;
	uint8_t *to = buffer_room(out, sizeof known->text);
	size_t start = out->size;

	if (likely(to && is_prefix_of(known, layout, sample) && known->second == second)) {
		memcpy(to, known->text, sizeof known->text);
		out->size = start + known->size;
		return;
	}
	put_prefix(script, layout, sample, time, out);
	if (out->failed || out->size - start > sizeof known->text ||
	    layout->fields & (SHOW_MISC | SHOW_TOD))
		return;
	*known = (struct line_prefix){ .thread = sample->thread,
				       .layout = layout,
				       .second = second,
				       .cpu = sample->cpu,
				       .size = out->size - start };
	memcpy(known->text, out->data + start, known->size);
}

/* From where put_prefix ends, up to the event's name. */
static inline void put_rest_of_head(const struct script *script, const struct script_layout *layout,
				    uint32_t fields, uint64_t time, uint64_t period,
				    struct buffer *out)
{
	uint8_t *to = buffer_room(out, 2 * COLUMN_ROOM + layout->name.size + CHUNK);

	if (unlikely(!to))
		return;
	if (fields & SHOW_TIME)
		to = write_fraction(to, time, script->options->in_nanoseconds);
	if (fields & SHOW_PERIOD) {
		to = write_right(to, period, 10);
		*to++ = ' ';
	}
	if (fields & SHOW_EVENT)
		to = write_chunks(to, layout->name.data, layout->name.size);
	out->size = to - out->data;
}

static void escape_from(struct buffer *out, size_t start)
{
	SCOPED_BUFFER raw = { 0 };

	put_bytes(&raw, out->data + start, out->size - start);
	out->size = start;
	out->failed |= raw.failed;
	if (!raw.failed)
		put_printable(out, (const char *)raw.data,
			      raw.size - (raw.data[raw.size - 1] == '\n'));
}

static void put_trace(struct buffer *out, const struct resolved_sample *sample,
		      const struct sample_details *details)
{
	struct kernel_symbolizer symbolizer = sample_kernel_symbolizer(details);
	size_t start = out->size;

	if (!sample->event->tracepoint || !details->fields->raw)
		return;
	put_tracepoint_text(out, sample->event->tracepoint, details->fields->raw,
			    details->fields->raw_size, &symbolizer);
	if (!tracepoint_text_is_printable(sample->event->tracepoint) && !out->failed &&
	    unlikely(!is_plain(out->data + start, out->size - start)))
		escape_from(out, start);
}

/* A frame's text is its address in the first process that mapped it, then its line in a stack: a
 * newline, a tab, that address, and its name. So for most recordings no address is formatted twice.
 */
enum { TEXT_LINE_AT = 8, TEXT_ADDRESS_AT = 10, TEXT_NAME_AT = 26 };
/* Most texts are no longer. */
enum { USUAL_TEXT_SIZE = 2 * CHUNK, USUAL_FRAME_ROOM = USUAL_TEXT_SIZE + COLUMN_ROOM + CHUNK };

_Static_assert((int)CHUNK <= (int)FRAME_TEXT_SLACK, "whole chunks of a frame's text are copied");

static void format_frame(void *context, const struct frame *frame, struct buffer *out)
{
	put_u64(out, frame_address(frame));
	put_text(out, "\n\t");
	uint8_t *to = buffer_room(out, COLUMN_ROOM);

	if (to)
		out->size = write_address(to, frame_address(frame)) - out->data;
	put_frame_name(out, frame, ((const struct script *)context)->frame_fields);
}

/* From this offset in its text. */
static inline uint8_t *write_frame(uint8_t *to, uint64_t address, const struct frame *frame,
				   size_t start)
{
	const char *text = frame->text;
	size_t size = frame->text_size;

	if (likely(load_u64(text, false) == address))
		return write_chunks(to, text + start, size - start);
	to = write_address(mempcpy(to, text + start, TEXT_ADDRESS_AT - start), address);
	return write_chunks(to, text + TEXT_NAME_AT, size - TEXT_NAME_AT);
}

static void put_cached_leaf(struct buffer *out, uint64_t address, const struct frame *frame)
{
	uint8_t *to = buffer_room(out, frame->text_size + USUAL_FRAME_ROOM);

	if (unlikely(!to))
		return;
	*to++ = ' ';
	out->size = write_frame(to, address, frame, TEXT_ADDRESS_AT) - out->data;
}

static NOINLINE void put_cached_stack(struct buffer *out, const uint64_t *addresses,
				      const struct frame *const *frames, size_t depth)
{
	uint8_t *to = buffer_room(out, depth * USUAL_FRAME_ROOM);

	if (unlikely(!to))
		return;
	for (size_t i = 0; i < depth; i++) {
		const struct frame *frame = frames[i];

		if (unlikely(frame->text_size > USUAL_TEXT_SIZE)) {
			out->size = to - out->data;
			to = buffer_room(out, frame->text_size + (depth - i) * USUAL_FRAME_ROOM);
			if (!to)
				return;
		}
		to = write_frame(to, addresses[i], frame, TEXT_LINE_AT);
	}
	out->size = to - out->data;
}

static void put_frame_slowly(const struct script *script, const struct script_layout *layout,
			     uint64_t address, const struct frame *frame, struct buffer *out)
{
	bool in_stack = layout->shows_stack;

	put_format(out, "%s%16" PRIx64, in_stack ? "\n\t" : " ", address);
	put_frame_name(out, in_stack ? frame : real_frame(frame), layout->fields);
	if (layout->fields & SHOW_SRCLINE)
		put_source_line(out, frame, script->options->full_source_paths);
}

static void put_stack(const struct script *script, const struct script_layout *layout,
		      const struct stack *stack, const uint64_t *addresses, struct buffer *out)
{
	if (likely(layout->uses_frame_text))
		put_cached_stack(out, addresses, stack->frames, stack->depth);
	else
		for (size_t i = 0; i < stack->depth; i++)
			put_frame_slowly(script, layout, addresses[i], stack->frames[i], out);
	put_u8(out, '\n');
}

/* With relative times there are no workers, so the lines come here in order. */
static inline uint64_t time_to_show(struct script *script, uint64_t time)
{
	if (likely(!script->options->since_first && !script->options->since_previous))
		return time;
	uint64_t origin = script->time_origin ?: time;

	script->time_origin = script->options->since_previous ? time : origin;
	return time - MIN(origin, time);
}

static void format_sample(void *context, const struct resolved_sample *sample,
			  const struct sample_details *details, struct buffer *out)
{
	const struct script *script = context;
	const struct script_layout *layout = &script->layouts.items[sample->event->id];
	uint32_t fields = layout->fields;

	if (unlikely(!fields))
		return;
	uint64_t time = time_to_show(context, sample->time);

	put_cached_prefix(script, layout, sample, time, details->scratch, out);
	put_rest_of_head(script, layout, fields, time, sample->weight, out);
	if (fields & SHOW_TRACE)
		put_trace(out, sample, details);
	if (unlikely(fields & FIELDS_BEFORE_STACK))
		put_fields_before_stack(out, sample, details, fields);
	if (layout->shows_stack)
		put_stack(script, layout, &sample->stack, details->addresses, out);
	else if (fields & SHOW_IP && layout->uses_frame_text)
		put_cached_leaf(out, details->fields->ip, real_frame(sample->stack.leaf));
	else if (fields & SHOW_IP)
		put_frame_slowly(script, layout, details->fields->ip, sample->stack.leaf, out);
	if (unlikely(fields & FIELDS_AFTER_STACK))
		put_fields_after_stack(out, details, fields, sample->run->info.arch);
	put_u8(out, '\n');
}

static bool shows_record(const struct script_options *options, uint32_t type)
{
	switch (type) {
	case RECORD_COMM:
	case RECORD_FORK:
	case RECORD_EXIT:
		return options->show_tasks;
	case RECORD_MMAP:
	case RECORD_MMAP2:
		return options->show_mmaps;
	case RECORD_LOST:
		return options->show_losses;
	case RECORD_SWITCH:
	case RECORD_SWITCH_CPU_WIDE:
		return options->show_switches;
	case RECORD_NAMESPACES:
		return options->show_namespaces;
	case RECORD_CGROUP:
		return options->show_cgroups;
	default:
		return false;
	}
}

static void format_sideband(void *context, const struct resolved_sample *sideband,
			    struct buffer *out)
{
	const struct script *script = context;
	uint64_t lost;

	if (!shows_record(script->options, sideband->record->type))
		return;
	if (sideband->event) {
		const struct script_layout *layout = &script->layouts.items[sideband->event->id];
		uint64_t time = time_to_show(context, sideband->time);

		put_prefix(script, layout, sideband, time, out);
		put_rest_of_head(script, layout, layout->fields & SHOW_TIME, time, 0, out);
	}
	/* perf words this one record differently here than in a dump. */
	if (sideband->record->type == RECORD_LOST && lost_decode(sideband->record, &lost))
		put_format(out, "PERF_RECORD_LOST lost %" PRIu64, lost);
	else
		put_record_text(out, script->metadata, sideband->record);
	put_u8(out, '\n');
}

static bool write_text(void *context, const void *bytes, size_t size, struct reel_error *err)
{
	return output_file_write(((struct script *)context)->out, bytes, size, err);
}

static void lay_out(struct script *script, const struct stream_event *event, size_t name_width)
{
	struct script_layout *layout = &script->layouts.items[event->id];
	bool with_stacks = event->has_stacks && !script->options->hide_stacks;
	size_t length = strlen(event->name);

	layout->fields = field_choice_for(&script->options->fields, event, with_stacks);
	layout->shows_stack = with_stacks && layout->fields & SHOW_IP;
	if (!script->has_frame_fields && layout->fields & SHOW_IP && event->is_selected) {
		script->frame_fields = layout->fields & FRAME_FIELDS;
		script->has_frame_fields = true;
	}
	layout->uses_frame_text =
		(layout->fields & (FRAME_FIELDS | SHOW_SRCLINE)) == script->frame_fields;
	layout->name.size = 0;
	put_repeated(&layout->name, ' ', name_width - MIN(name_width, length));
	put_printable(&layout->name, event->name, length);
	put_text(&layout->name, ": ");
	buffer_room(&layout->name, CHUNK);
}

static bool lay_out_events(void *context, const event_list *events, struct reel_error *err)
{
	struct script *script = context;
	size_t count = events->count, name_width = 0;

	if (!array_extend(&script->layouts, count))
		return fail_no_memory(err);
	for (size_t i = 0; i < count; i++)
		name_width = MAX(name_width, strlen(events->items[i]->name));
	for (size_t i = 0; i < count; i++) {
		lay_out(script, events->items[i], name_width);
		if (!buffer_check(&script->layouts.items[i].name, err))
			return false;
	}
	/* The text of the frames made so far cannot change. */
	script->has_frame_fields = true;
	return true;
}

static bool skips_frames(void *context, const struct stream_event *event)
{
	return !(((const struct script *)context)->layouts.items[event->id].fields & SHOW_IP);
}

static bool shows_sideband(const struct script_options *o)
{
	return o->show_tasks || o->show_mmaps || o->show_losses || o->show_switches ||
	       o->show_namespaces || o->show_cgroups;
}

void script_prepare(const struct script_options *options, struct analysis_options *analysis)
{
	analysis->source_lines = field_choice_named(&options->fields) & SHOW_SRCLINE;
	analysis->shows_sideband = shows_sideband(options);
	if (options->since_first || options->since_previous)
		analysis->workers = 1;
}

static void script_free(struct script *script)
{
	array_for (layout, &script->layouts)
		buffer_free(&layout->name);
	array_free(&script->layouts);
}

bool script_write(struct analysis *analysis, const struct script_options *options,
		  struct output_file *out, struct reel_error *err)
{
	SCOPED(script_free)
	struct script script = { .options = options,
				 .metadata = analysis_metadata(analysis),
				 .out = out };
	uint32_t named = field_choice_named(&options->fields);
	const struct sample_needs needs = {
		.frames = options->hide_stacks ? FRAMES_LEAF : FRAMES_STACK,
		.unresolved = named & (SHOW_DSOFF | SHOW_SRCLINE) ? UNRESOLVED_IF_MAPPED : UNRESOLVED_SHARED,
		.labels = named & SHOW_CGROUP ? label_mask_of(LABEL_CGROUP) : 0,
		.sideband = shows_sideband(options),
		.sentinel_times = true,
		.text_only = true,
		.formatter = {
			.context = &script,
			.sample = format_sample,
			.sideband = format_sideband,
			.frame = format_frame,
			.events_changed = lay_out_events,
			.skips_frames = skips_frames,
			.scratch_size = sizeof(struct line_prefix) << PREFIX_CACHE_BITS,
		},
	};

	if (options->since_first && options->since_previous)
		return fail(err, REEL_INVALID, "choose either --reltime or --deltatime");
	if (named & SHOW_TOD && !inputs_check_wall_clock(&analysis->inputs, "the field 'tod'", err))
		return false;
	SCOPED(sample_stream_cleanup)
	struct sample_stream *stream = sample_stream_open(analysis, &needs, err);

	return stream &&
	       field_choice_check(&options->fields, sample_stream_events(stream),
				  &analysis->options.notices, err) &&
	       sample_stream_write(stream, write_text, &script, err);
}
