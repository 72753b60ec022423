#include "stream/write/copier.h"

#include "base/output_file.h"
#include "base/system.h"
#include "format/attr.h"
#include "format/encode.h"
#include "format/event_names.h"
#include "format/feature_values.h"
#include "format/unwound.h"
#include "stream/write/writer.h"

enum { MAX_REPEATED_NAME = 4096 };

struct copier {
	const struct metadata *metadata;
	struct output_file out;
	struct writer *writer;
	int level;
	bool shortens_attrs, drops_stack_copies, has_records;
	bool needs_event_desc;
	size_t initial_events, initial_ids; /* the counts at the first record */
	/* What has been copied so far. A replaced feature is recognized by its new address. */
	size_t events, build_ids;
	const uint8_t *features[FEATURE_COUNT];
};

struct copier *copier_open(const struct copier_options *options, struct reel_error *err)
{
	SCOPED(copier_release) struct copier *c = NEW(struct copier, err);

	if (!c || !output_file_open(&c->out, options->path, 0600, err))
		return NULL;
	if (isatty(c->out.fd)) {
		fail(err, REEL_INVALID, "refusing to write a recording to a terminal");
		advise(err, "specify a file with -o, or pipe the output to another command");
		return NULL;
	}
	struct writer_options writing = {
		.container = {
			.kind = c->out.is_stream ? CONTAINER_PIPE : CONTAINER_FILE,
			.fd = c->out.fd,
			.name = options->path,
			.swap = options->metadata->swap,
			.level = options->level,
			.notices = options->notices,
		},
		.workers = usable_cpus() > 1 ? MIN(usable_cpus(), 16) : 0,
	};
	c->metadata = options->metadata;
	c->level = options->level;
	c->drops_stack_copies = options->drops_stack_copies;
	c->shortens_attrs = options->shortens_attrs && !c->out.is_stream;
	c->writer = writer_open(&writing, err);
	return c->writer ? MOVE(c) : NULL;
}

void copier_free(struct copier *c)
{
	if (!c)
		return;
	writer_free(c->writer);
	output_file_close(&c->out);
	free(c);
}

bool copier_is_stream(const struct copier *c)
{
	return c->out.is_stream;
}

/* Appends the attr as it was stored, including any fields newer than ours. */
static void put_event_attr(const struct copier *c, struct buffer *b, const struct event *event)
{
	struct perf_event_attr attr = event->attr;
	size_t start = b->size, known = 0;

	if (c->drops_stack_copies && attr_copies_stack(&attr)) {
		known = MIN(sizeof attr, event->stored_attr_size);
		attr_drop_stack_dump(&attr);
		put_attr(b, &attr);
		b->size = MIN(b->size, start + known);
	}
	put_bytes(b, event->stored_attr + known, event->stored_attr_size - known);
}

/* For a stream, the ids are omitted: its ATTR records have them, and they might not fit. */
static bool write_event_desc(struct copier *c, struct reel_error *err)
{
	SCOPED_BUFFER b = { .swap = c->metadata->swap };
	uint32_t attr_size = 0;

	array_for (event, &c->metadata->events)
		attr_size = MAX(attr_size, (*event)->stored_attr_size);
	put_u32(&b, c->metadata->events.count);
	put_u32(&b, attr_size);
	array_for (each, &c->metadata->events) {
		const struct event *event = *each;
		size_t id_count = c->out.is_stream ? 0 : event->ids.count;

		put_event_attr(c, &b, event);
		put_repeated(&b, 0, attr_size - event->stored_attr_size);
		put_u32(&b, id_count);
		put_feature_string(&b, event->name);
		for (size_t i = 0; i < id_count; i++)
			put_u64(&b, event->ids.items[i]);
	}
	return buffer_check(&b, err) &&
	       writer_add_feature(c->writer, FEATURE_EVENT_DESC, b.data, b.size, err);
}

/* Old recordings and pipes store event names in places that a current file does not have. */
static bool keep_event_names(struct copier *c, struct reel_error *err)
{
	bool any_named = false;
	bool are_listed = c->features[FEATURE_EVENT_DESC] ||
			  (c->features[FEATURE_SIMPLEPERF_META_INFO] && !c->out.is_stream);

	array_for (event, &c->metadata->events)
		any_named |= (*event)->is_named;
	return !any_named || are_listed || write_event_desc(c, err);
}

/* hiperf's command line is a single string instead of a list. perf reads no feature after that,
 * which is fatal in a pipe and hides the COMPRESSED feature. Perfetto refuses the file. */
static bool write_command_line(struct copier *c, struct reel_error *err)
{
	struct string_iter words = metadata_command_line(c->metadata);
	SCOPED_BUFFER b = { .swap = c->metadata->swap };

	put_u32(&b, words.left);
	put_bytes(&b, words.rest.data + words.rest.at, cursor_left(&words.rest));
	return buffer_check(&b, err) &&
	       writer_add_feature(c->writer, FEATURE_CMDLINE, b.data, b.size, err);
}

/* A reader assigns to such an event the ids that EVENT_DESC lists at its index. */
static bool has_event_without_ids(const struct metadata *m)
{
	array_for (event, &m->events)
		if (!(*event)->ids.count)
			return true;
	return false;
}

/* EVENT_DESC repeats the attrs and ids, so it is regenerated whenever it could contradict them. */
static bool copy_event_desc(struct copier *c, struct cursor stored, struct reel_error *err)
{
	bool outgrows_record = stored.size > RECORD_MAX_PADDED_SIZE - 2 * RECORD_HEADER_SIZE;

	if (c->has_records && (c->drops_stack_copies || !c->out.is_stream)) {
		c->needs_event_desc = true;
		return true;
	}
	if (!c->has_records && (c->drops_stack_copies || has_event_without_ids(c->metadata) ||
				(c->out.is_stream && outgrows_record)))
		return write_event_desc(c, err);
	return writer_add_feature(c->writer, FEATURE_EVENT_DESC, stored.data, stored.size, err);
}

/* Our recordings gain anchors among their records. A file's header must have them all. */
static bool write_clock_data(struct copier *c, struct reel_error *err)
{
	const struct wall_clock *all = &c->metadata->wall_clock;
	SCOPED(wall_clock_free) struct wall_clock clock = { .id = all->id, .boot = all->boot };
	SCOPED_BUFFER b = { .swap = c->metadata->swap };
	struct clock_data reference;

	if (!all->is_ours || !metadata_clock(c->metadata, &reference))
		return true;
	if (!wall_clock_add_all(&clock, all))
		return fail_no_memory(err);
	wall_clock_thin(&clock);
	put_clock_data(&b, &clock, reference.clock_ns);
	return buffer_check(&b, err) &&
	       writer_add_feature(c->writer, FEATURE_CLOCK_DATA, b.data, b.size, err);
}

static bool copy_feature(struct copier *c, enum feature feature, struct reel_error *err)
{
	struct cursor bytes;

	if (!metadata_feature(c->metadata, feature, &bytes) || bytes.data == c->features[feature])
		return true;
	c->features[feature] = bytes.data;
	if (feature == FEATURE_AUXTRACE)
		return writer_expect_aux(c->writer, err);
	if (feature == FEATURE_CMDLINE && bytes.size)
		return write_command_line(c, err);
	if (feature == FEATURE_EVENT_DESC)
		return copy_event_desc(c, bytes, err);
	return writer_add_feature(c->writer, feature, bytes.data, bytes.size, err);
}

static size_t attr_size_to_write(const struct copier *c, const struct event *event)
{
	size_t size = event->stored_attr_size;

	while (c->shortens_attrs && size > PERF_ATTR_SIZE_VER7 && !event->stored_attr[size - 1])
		size--;
	return MIN(align_up(size, 8), event->stored_attr_size);
}

static bool copy_metadata(struct copier *c, struct reel_error *err)
{
	const struct metadata *m = c->metadata;

	for (; c->events < m->events.count; c->events++) {
		const struct event *event = m->events.items[c->events];
		SCOPED_BUFFER attr = { .swap = m->swap };

		put_event_attr(c, &attr, event);
		if (!buffer_check(&attr, err) ||
		    !writer_add_event(c->writer, attr.data, attr_size_to_write(c, event),
				      event->ids.items, event->ids.count, err))
			return false;
	}
	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++)
		if (!copy_feature(c, feature, err))
			return false;
	for (; c->build_ids < m->build_ids.count; c->build_ids++)
		if (!writer_add_build_id(c->writer, &m->build_ids.items[c->build_ids], err))
			return false;
	return true;
}

static bool repeat_names(struct copier *c, struct reel_error *err)
{
	array_for (each, &c->metadata->events) {
		const struct event *event = *each;
		SCOPED_BUFFER b = { .swap = c->metadata->swap };

		/* Id 0 means the first event. */
		if (!event->is_named || (event->index && !event->ids.count) ||
		    strlen(event->name) > MAX_REPEATED_NAME)
			continue;
		put_name_update(&b, event->ids.count ? event->ids.items[0] : 0, event->name);

		struct record update = {
			.bytes = b.data,
			.size = b.size,
			.type = RECORD_EVENT_UPDATE,
		};
		if (!buffer_check(&b, err) || !writer_add_record(c->writer, &update, err))
			return false;
	}
	return true;
}

static bool start_records(struct copier *c, struct reel_error *err)
{
	if (!copy_metadata(c, err))
		return false;
	c->has_records = true;
	c->initial_events = c->events;
	c->initial_ids = c->metadata->id_count;
	return !c->out.is_stream || (keep_event_names(c, err) && repeat_names(c, err));
}

/* A file must declare in its feature sections what a stream shows only by its records. */
static bool add_implied_features(struct copier *c, const struct record *record,
				 struct reel_error *err)
{
	if (record->type == RECORD_AUXTRACE_INFO)
		return writer_expect_aux(c->writer, err);
	return record->type != RECORD_STAT_CONFIG || c->out.is_stream ||
	       writer_add_feature(c->writer, FEATURE_STAT, "", 0, err);
}

static bool add_user_record(struct copier *c, const struct record *record, struct reel_error *err)
{
	/* Drop vendor feature records too: perf would misread their stored type. */
	if (record->is_metadata || record->type != load_u32(record->bytes, c->metadata->swap))
		return !c->has_records || copy_metadata(c, err);
	return (c->has_records || start_records(c, err)) && add_implied_features(c, record, err) &&
	       writer_add_record(c->writer, record, err);
}

static NOINLINE bool add_fixed_mmap(struct copier *c, const struct record *record,
				    struct reel_error *err)
{
	SCOPED_BUFFER copy = { 0 };
	struct record fixed = *record;

	put_bytes(&copy, record->bytes, record->size);
	if (!buffer_check(&copy, err))
		return false;
	mmap_clear_stale_build_id_flag(record, copy.data);
	fixed.bytes = copy.data;
	return writer_add_record(c->writer, &fixed, err);
}

bool copier_add_record(struct copier *c, const struct record *record, struct reel_error *err)
{
	if (unlikely(record->type >= RECORD_FIRST_USER_TYPE))
		return add_user_record(c, record, err);
	if (unlikely(!c->has_records) && !start_records(c, err))
		return false;
	/* The caller may have dropped the record that declared an event. */
	if (unlikely(c->events < c->metadata->events.count) && !copy_metadata(c, err))
		return false;
	if (unlikely(record->type == RECORD_MMAP2) && mmap_has_stale_build_id_flag(record))
		return add_fixed_mmap(c, record, err);
	return writer_add_record(c->writer, record, err);
}

bool copier_add_build_id(struct copier *c, const struct build_id_record *entry,
			 struct reel_error *err)
{
	return writer_add_build_id(c->writer, entry, err);
}

/* Perfetto refuses a file that does not end with a feature. */
static bool lacks_features(const struct copier *c)
{
	for (unsigned feature = 1; feature < FEATURE_COUNT; feature++)
		if (c->features[feature] && feature != FEATURE_COMPRESSED &&
		    feature != FEATURE_DIR_FORMAT)
			return false;
	return !c->out.is_stream;
}

/* perf uses the HOSTNAME bit to find the word size of a byte-swapped feature bitmap. */
static bool add_hostname_if_swapped(struct copier *c, struct reel_error *err)
{
	SCOPED_BUFFER hostname = { .swap = true };

	if (!c->metadata->swap || c->features[FEATURE_HOSTNAME])
		return true;
	put_feature_string(&hostname, "");
	return buffer_check(&hostname, err) &&
	       writer_add_feature(c->writer, FEATURE_HOSTNAME, hostname.data, hostname.size, err);
}

/* A file's tables are read before its records, so they must list the events and ids added late. */
static bool list_late_events(struct copier *c, struct reel_error *err)
{
	if (c->events == c->initial_events && c->metadata->id_count == c->initial_ids)
		return true;
	c->needs_event_desc |= c->features[FEATURE_EVENT_DESC] != NULL;
	array_for (each, &c->metadata->events) {
		const struct event *event = *each;

		if (!writer_replace_ids(c->writer, event->index, event->ids.items, event->ids.count,
					err))
			return false;
	}
	return true;
}

/* Perfetto crashes on a file that lists no id. Id 0 means the first event anyway. */
static bool list_an_id(struct copier *c, struct reel_error *err)
{
	return c->events != 1 || c->metadata->id_count ||
	       writer_replace_ids(c->writer, 0, &(uint64_t){ 0 }, 1, err);
}

bool copier_finish(struct copier *c, struct reel_error *err)
{
	if (!(c->has_records ? copy_metadata(c, err) : start_records(c, err)))
		return false;
	if (!c->out.is_stream &&
	    !(list_late_events(c, err) && list_an_id(c, err) && keep_event_names(c, err) &&
	      add_hostname_if_swapped(c, err) && write_clock_data(c, err)))
		return false;
	if ((c->needs_event_desc || lacks_features(c)) && !write_event_desc(c, err))
		return false;
	return writer_finish(c->writer, err) && output_file_commit(&c->out, err);
}
