#include "stream/read/file_header.h"

#include "format/event_ids.h"
#include "format/event_names.h"
#include "stream/read/file_magic.h"

enum {
	MAGIC_SIZE = 8,
	PIPE_HEADER_SIZE = 16,
	OLD_HEADER_SIZE = 72, /* without the feature bitmap */
	HEADER_SIZE = 104,
	MAX_HEADER_SIZE = 4096,
	EXTENT_SIZE = 16,
	EVENT_TYPE_SIZE = 72,
	MAX_PADDING = 64, /* between sections */
	SNIFF_SIZE = 512, /* enough to identify another format */
};

struct file_extent {
	uint64_t offset, size;
};

struct header_loader {
	struct byte_source *source;
	struct metadata *metadata;
	struct read_errors *errors;
	uint64_t header_size, slot_size;
	struct file_extent attrs, data, event_types;
	uint64_t bitmap[FEATURE_COUNT / 64];
	/* The bytes that may still be loaded. Sections do not overlap, so they cannot exceed the
	 * file. */
	uint64_t bytes_left;
	bool has_valid_attrs;
};

static struct file_extent take_extent(struct cursor *c)
{
	struct file_extent extent = { .offset = take_u64(c) };

	extent.size = take_u64(c);
	return extent;
}

static bool is_in_file(const struct header_loader *l, struct file_extent extent)
{
	uint64_t size = l->source->size;

	return !extent.size || (extent.offset <= size && extent.size <= size - extent.offset);
}

/* Reads a section into the buffer and points *bytes at it. If the section is not in the file, the
 * cursor is marked as failed but the function succeeds. */
static bool load_section(struct header_loader *l, struct file_extent extent, struct buffer *into,
			 struct cursor *bytes, struct reel_error *err)
{
	*bytes = (struct cursor){ .failed = true };
	if (!is_in_file(l, extent) || extent.size > MIN(l->bytes_left, (uint64_t)MAX_SECTION_SIZE))
		return true;
	uint8_t *room = buffer_room(into, extent.size);

	if (!room)
		return fail_no_memory(err);
	l->bytes_left -= extent.size;
	if (source_read_all(l->source, room, extent.size, extent.offset))
		*bytes = cursor_over(room, extent.size, l->metadata->swap);
	return true;
}

static bool has_feature(const uint64_t *bitmap, unsigned feature)
{
	return bitmap[feature / 64] >> feature % 64 & 1;
}

static void take_bitmap(struct cursor *c, uint64_t *bitmap)
{
	for (size_t i = 0; i < FEATURE_COUNT / 64; i++)
		bitmap[i] = take_u64(c);
	/* A 32-bit big-endian writer stores u32 words. The position of the common bits reveals
	 * that. */
	bool has_narrow_words =
		c->swap && !has_feature(bitmap, FEATURE_HOSTNAME) &&
		(has_feature(bitmap, 32 + FEATURE_HOSTNAME) || !(uint32_t)bitmap[0]);

	for (size_t i = 0; has_narrow_words && i < FEATURE_COUNT / 64; i++)
		bitmap[i] = bitmap[i] << 32 | bitmap[i] >> 32;
}

static bool add_event(struct header_loader *l, struct cursor slot, struct buffer *scratch,
		      struct reel_error *err)
{
	uint32_t room = slot.size - EXTENT_SIZE;
	const uint8_t *attr = take_bytes(&slot, room);
	uint32_t size = load_u32(attr + offsetof(struct perf_event_attr, size), slot.swap);
	struct file_extent ids_extent = take_extent(&slot);
	struct cursor ids;

	if (is_in_file(l, ids_extent) && ids_extent.size / sizeof(uint64_t) > MAX_IDS)
		return fail(err, REEL_UNSUPPORTED,
			    "the number of event ids exceeds the limit of %d", MAX_IDS);
	struct event *event = metadata_add_event(
		l->metadata, attr, size >= PERF_ATTR_SIZE_VER0 && size < room ? size : room, err);
	if (!event || !load_section(l, ids_extent, scratch, &ids, err))
		return false;
	if (ids.failed && !l->errors->is_truncated)
		report_damage(l->errors, l->attrs.offset + event->index * l->slot_size,
			      "an event's ids lie outside the file");
	return metadata_add_ids(l->metadata, event, ids, err);
}

/* Returns whether every attr's size fits its slot, and its ids are inside the file. */
static bool attrs_are_valid(const struct header_loader *l)
{
	uint8_t bytes[MAX_ATTR_SIZE + EXTENT_SIZE];
	uint64_t count = MIN(l->attrs.size / l->slot_size, (uint64_t)MAX_EVENTS);

	for (uint64_t i = 0; i < count; i++) {
		struct cursor slot = cursor_over(bytes, l->slot_size, l->metadata->swap);

		if (!source_read_all(l->source, bytes, l->slot_size,
				     l->attrs.offset + i * l->slot_size))
			return false;
		uint32_t size = load_u32(bytes + offsetof(struct perf_event_attr, size), slot.swap);

		take_bytes(&slot, l->slot_size - EXTENT_SIZE);
		if (size < PERF_ATTR_SIZE_VER0 || size > slot.at ||
		    !is_in_file(l, take_extent(&slot)))
			return false;
	}
	return true;
}

static bool load_events(struct header_loader *l, struct reel_error *err)
{
	SCOPED_BUFFER copy = { 0 };
	SCOPED_BUFFER ids = { 0 };
	struct file_extent present = l->attrs;
	struct cursor slots;

	present.size = MIN(present.size, l->source->size - MIN(present.offset, l->source->size));
	if (present.size / l->slot_size > MAX_EVENTS && is_in_file(l, l->attrs))
		return fail(err, REEL_UNSUPPORTED, "the number of events exceeds the limit of %d",
			    MAX_EVENTS);
	if (!is_in_file(l, l->attrs) && !l->errors->is_truncated)
		return fail_corrupt(err, 24,
				    "its header is damaged: the events lie outside the file");
	if (!load_section(l, present, &copy, &slots, err))
		return false;
	while (cursor_left(&slots) >= l->slot_size)
		if (!add_event(l, take_part(&slots, l->slot_size), &ids, err))
			return false;
	return true;
}

static bool load_event_types(struct header_loader *l, struct reel_error *err)
{
	SCOPED_BUFFER copy = { 0 };
	struct cursor entries;

	if (l->event_types.size / EVENT_TYPE_SIZE > MAX_EVENTS)
		return true;
	if (!load_section(l, l->event_types, &copy, &entries, err))
		return false;
	while (cursor_left(&entries) >= EVENT_TYPE_SIZE)
		if (!add_event_type_name(l->metadata, take_part(&entries, EVENT_TYPE_SIZE), err))
			return false;
	return true;
}

static struct file_extent feature_table(const struct header_loader *l)
{
	struct file_extent table = { .offset = l->data.offset + l->data.size };

	for (size_t i = 0; i < ARRAY_SIZE(l->bitmap); i++)
		table.size += EXTENT_SIZE * __builtin_popcountll(l->bitmap[i]);
	return table;
}

/* Where the sections after the data lie relative to the end of the file. */
struct tail_layout {
	bool has_missing_section;
	bool ends_at_eof, starts_at_eof, crosses_eof; /* true if any section does */
};

static void add_to_tail(const struct header_loader *l, struct file_extent extent,
			struct tail_layout *tail)
{
	uint64_t size = l->source->size;

	if (!is_in_file(l, extent)) {
		tail->has_missing_section = true;
		tail->crosses_eof |= extent.offset < size + MAX_PADDING;
	} else if (extent.size && extent.offset + extent.size == size) {
		tail->ends_at_eof = true;
	}
	tail->starts_at_eof |= extent.size && extent.offset == size;
}

static struct tail_layout inspect_tail(const struct header_loader *l, struct cursor table)
{
	struct tail_layout tail = { .has_missing_section = table.failed,
				    .starts_at_eof = table.failed };

	add_to_tail(l, l->attrs, &tail);
	while (cursor_left(&table))
		add_to_tail(l, take_extent(&table), &tail);
	return tail;
}

static bool load_features(struct header_loader *l, struct cursor table, struct reel_error *err)
{
	SCOPED_BUFFER copy = { 0 };
	struct cursor bytes;

	for (unsigned feature = 0; feature < FEATURE_COUNT && cursor_left(&table); feature++) {
		if (!has_feature(l->bitmap, feature))
			continue;
		if (!load_section(l, take_extent(&table), &copy, &bytes, err) ||
		    (!bytes.failed && !metadata_add_feature(l->metadata, feature, bytes, err)))
			return false;
		if (bytes.failed && !l->errors->is_truncated)
			metadata_warn_bad_feature(l->metadata, feature);
	}
	return true;
}

static bool add_preamble_record(struct header_loader *l, const struct record_span *span,
				struct reel_error *err)
{
	struct record record = {
		.bytes = span->bytes,
		.size = span->single_size,
		.type = span->single_type,
		.swap = l->metadata->swap,
		.offset = span->offset,
		.payload_size = span->size - span->single_size,
	};
	bool is_wanted = record.type == RECORD_FEATURE || record.type == RECORD_TRACING_DATA ||
			 (record.type == RECORD_ATTR && !l->has_valid_attrs);

	return !is_wanted || metadata_add_record(l->metadata, &record, err) ||
	       err->status == REEL_CORRUPT;
}

/* perfreel also stores the initial metadata as records before the data, in case the tail is
 * lost. */
static bool load_preamble(struct header_loader *l, struct reel_error *err)
{
	SCOPED(scanner_free)
	struct scanner scanner = { .source = l->source, .swap = l->metadata->swap };
	struct data_range range = { .start = HEADER_SIZE,
				    .end = MIN(l->data.offset, l->source->size) };
	bool ok = true;

	if (range.end <= range.start || l->attrs.offset < l->data.offset)
		return true;
	if (!scanner_start(&scanner, range, err))
		return false;
	for (struct record_span span; ok && scanner_next(&scanner, &span); block_put(span.block))
		ok = add_preamble_record(l, &span, err);
	return ok;
}

/* A recorder that dies leaves a data size of 0. If a feature table follows, the data is just
 * empty. */
static bool is_unfinished(struct header_loader *l)
{
	uint8_t first[EXTENT_SIZE];

	if (l->data.size)
		return false;
	if (!feature_table(l).size ||
	    !source_read_all(l->source, first, sizeof first, l->data.offset))
		return true;
	struct cursor c = cursor_over(first, sizeof first, l->metadata->swap);
	struct file_extent extent = take_extent(&c);

	return extent.offset < HEADER_SIZE || extent.offset > l->source->size;
}

static bool load_sections(struct header_loader *l, struct file_header *header,
			  struct reel_error *err)
{
	SCOPED_BUFFER copy = { 0 };
	struct cursor table = { 0 };
	uint64_t size = l->source->size;
	bool is_data_complete = is_in_file(l, l->data) && l->data.offset <= size;

	header->is_unfinished = is_unfinished(l);
	header->has_data_files = has_feature(l->bitmap, FEATURE_DIR_FORMAT);
	header->data.ends_on_record = is_data_complete && !header->is_unfinished;
	header->data.start = MIN(l->data.offset, size);
	header->data.end = header->data.ends_on_record ? l->data.offset + l->data.size : size;
	if (header->data.ends_on_record && !load_section(l, feature_table(l), &copy, &table, err))
		return false;
	struct tail_layout tail = inspect_tail(l, table);

	l->errors->is_truncated |=
		!is_data_complete || tail.starts_at_eof || (tail.crosses_eof && !tail.ends_at_eof);
	l->has_valid_attrs = attrs_are_valid(l);
	if ((l->errors->is_truncated || tail.has_missing_section || !l->has_valid_attrs) &&
	    !load_preamble(l, err))
		return false;
	if (l->metadata->events.count && !l->errors->is_truncated)
		report_damage(l->errors, l->attrs.offset, "its attr table is invalid");
	return (l->metadata->events.count || load_events(l, err)) && load_event_types(l, err) &&
	       load_features(l, table, err);
}

static bool fail_truncated_header(struct reel_error *err)
{
	fail(err, REEL_CORRUPT, "the file is truncated inside its header, before any record");
	return advise(err, "if it is a copy, copy it again");
}

static bool read_file_format(struct header_loader *l, struct file_header *header,
			     struct reel_error *err)
{
	uint8_t bytes[HEADER_SIZE];
	size_t size = l->header_size < HEADER_SIZE ? OLD_HEADER_SIZE : HEADER_SIZE;
	struct cursor c = cursor_over(bytes, size, l->metadata->swap);

	if (l->header_size < OLD_HEADER_SIZE || l->header_size > MAX_HEADER_SIZE)
		return fail_corrupt(err, MAGIC_SIZE,
				    "its header is damaged: the header size is invalid");
	if (!source_make_seekable(l->source, err))
		return false;
	if (!source_read_all(l->source, bytes, size, 0))
		return fail_truncated_header(err);
	take_bytes(&c, PIPE_HEADER_SIZE);
	l->slot_size = take_u64(&c);
	l->attrs = take_extent(&c);
	l->data = take_extent(&c);
	l->event_types = take_extent(&c);
	take_bitmap(&c, l->bitmap);
	l->bytes_left = l->source->size;

	if (l->slot_size < PERF_ATTR_SIZE_VER0 + EXTENT_SIZE ||
	    l->slot_size > MAX_ATTR_SIZE + EXTENT_SIZE)
		return fail_corrupt(err, PIPE_HEADER_SIZE,
				    "its header is damaged: an attr must have from %d to %d bytes",
				    PERF_ATTR_SIZE_VER0, MAX_ATTR_SIZE);
	if (l->data.offset < size)
		return fail_corrupt(err, 40,
				    "its header is damaged: the data section overlaps the header");
	return load_sections(l, header, err);
}

uint64_t file_header_sealed_end(const struct byte_source *source)
{
	struct {
		uint64_t magic, size, attr_size;
		struct file_extent attrs, data;
	} now;

	if (pread(source->fd, &now, sizeof now, source->base) != sizeof now ||
	    now.size != HEADER_SIZE)
		return 0;
	return now.data.offset + now.data.size;
}

bool has_perf_magic(const struct byte_source *source)
{
	static const char *const magics[] = { "PERFILE2", "2ELIFREP", "PERFFILE", "ELIFFREP" };

	for (size_t i = 0; i < ARRAY_SIZE(magics) && source->head_size >= MAGIC_SIZE; i++)
		if (memcmp(source->head, magics[i], MAGIC_SIZE) == 0)
			return true;
	return false;
}

bool fail_no_header(struct byte_source *source, struct reel_error *err)
{
	const struct read_errors *errors = &source->errors;

	if (source->head_size < PIPE_HEADER_SIZE && (errors->is_fatal || errors->damaged_places)) {
		*err = errors->first;
		return false;
	}
	if (has_perf_magic(source) || (errors->is_truncated && source->head_size < MAGIC_SIZE)) {
		fail_truncated_header(err);
		error_prefix(err, "%s", errors->name);
		return false;
	}
	struct cursor head = source_peek(source, SNIFF_SIZE);

	return fail_not_a_recording(errors->name, head.data, head.size, err);
}

bool file_header_read(struct byte_source *source, struct file_header *header,
		      struct metadata *metadata, struct read_errors *errors, struct reel_error *err)
{
	struct header_loader loader = { .source = source, .metadata = metadata, .errors = errors };
	const uint8_t *size_field = source->head + MAGIC_SIZE;

	if (source->head_size < PIPE_HEADER_SIZE || !has_perf_magic(source))
		return fail_no_header(source, err);
	/* The v1 magic does not give the byte order, but the header size does, as it is always
	 * small. */
	metadata->swap = load_u64(size_field, true) < load_u64(size_field, false);
	loader.header_size = load_u64(size_field, metadata->swap);
	*header = (struct file_header){
		.is_pipe = loader.header_size == PIPE_HEADER_SIZE,
		.data = { .start = PIPE_HEADER_SIZE, .end = source->size },
	};
	header->data.may_be_sealed = header->is_pipe && source->size != UNKNOWN_SIZE &&
				     !source->wrapper && !metadata->swap;
	if (header->is_pipe || read_file_format(&loader, header, err))
		return true;
	error_prefix(err, "%s", errors->name);
	return false;
}
