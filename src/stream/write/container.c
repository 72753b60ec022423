#include "stream/write/container.h"

#include <assert.h>

#include "base/intern.h"
#include "base/output_file.h"
#include "base/units.h"
#include "format/encode.h"
#include "format/ext_record.h"
#include "stream/write/appender.h"
#include "stream/write/compressor.h"
#include "stream/write/file_sections.h"

enum {
	PIPE_HEADER_SIZE = 16,
	MAX_FEATURE = MAX_RECORD_BODY - 8, /* it follows a u64 in its record */
	COMPRESSION_ZSTD = 1,
	/* Space for the records that sealing writes, and for features added at the very end. */
	SEAL_MARGIN = 8192,
};

struct container {
	struct container_options options;
	struct appender out;
	struct file_sections sections;
	struct buffer pending; /* written before the next records */
	uint64_t data_start;   /* 0 until the initial metadata is complete */
	struct intern build_ids_seen;
	char name[];
};

static struct buffer new_buffer(const struct container *c)
{
	return (struct buffer){ .swap = c->options.swap };
}

static uint64_t pending_end(const struct container *c)
{
	return c->out.size + c->pending.size;
}

/* Returns whether metadata added now is written as records. Inside the data of a sealed file,
 * readers would see it twice. */
static bool is_in_band(const struct container *c)
{
	return c->options.kind == CONTAINER_PIPE || !c->data_start;
}

static struct file_section *open_feature(struct container *c, enum feature feature)
{
	struct file_section *section = &c->sections.features[feature];

	section->is_present = true;
	section->bytes.swap = c->options.swap;
	return section;
}

/* Appends a placeholder record for the file header to overwrite, so that the initial metadata after
 * it survives. The file then stays readable if it loses its tail. */
static void put_header_placeholder(struct buffer *b)
{
	size_t start = record_begin(b, RECORD_FEATURE, 0);

	put_u64(b, FEATURE_VERSION);
	put_feature_string(b, "perfreel");
	put_repeated(b, 0, FILE_HEADER_SIZE - b->size);
	record_end(b, start);
}

struct container *container_open(const struct container_options *options, struct reel_error *err)
{
	struct container *c = allocate(1, sizeof *c + strlen(options->name) + 1, err);

	if (!c)
		return NULL;
	c->options = *options;
	c->out = (struct appender){
		.fd = options->fd,
		.name = memcpy(c->name, options->name, strlen(options->name)),
		.is_file = options->kind != CONTAINER_PIPE,
	};
	c->pending = new_buffer(c);
	put_file_magic(&c->pending, PIPE_HEADER_SIZE);
	if (options->kind != CONTAINER_PIPE)
		put_header_placeholder(&c->pending);
	return c;
}

void container_free(struct container *c)
{
	if (!c)
		return;
	file_sections_free(&c->sections);
	buffer_free(&c->pending);
	intern_free(&c->build_ids_seen);
	free(c);
}

size_t container_ids_per_record(size_t attr_size)
{
	return (MAX_RECORD_BODY - attr_size) / sizeof(uint64_t);
}

static void put_attr_records(struct container *c, struct attr_section *event)
{
	const struct buffer *ids = &event->ids.bytes;
	size_t max = container_ids_per_record(event->attr.size) * sizeof(uint64_t), done = 0;

	if (ids->size > max && c->options.kind == CONTAINER_PIPE)
		notify(&c->options.notices, NOTICE_WARNING,
		       "an event has more ids than pipe format can hold, so perf will show it as "
		       "several events; write a file instead to keep it whole");
	do {
		size_t start = record_begin(&c->pending, RECORD_ATTR, 0);
		size_t size = MIN(ids->size - done, max);

		put_bytes(&c->pending, event->attr.data, event->attr.size);
		if (size == ids->size)
			event->ids.offset = pending_end(c);
		if (size)
			put_bytes(&c->pending, ids->data + done, size);
		record_end(&c->pending, start);
		done += size;
	} while (done < ids->size);
}

bool container_replace_ids(struct container *c, size_t index, const uint64_t *ids, size_t id_count,
			   struct reel_error *err)
{
	assert(index < c->sections.events.count);
	struct file_section *listed = &c->sections.events.items[index].ids;

	listed->offset = listed->bytes.size = 0;
	for (size_t i = 0; i < id_count; i++)
		put_u64(&listed->bytes, ids[i]);
	return buffer_check(&listed->bytes, err);
}

bool container_add_event(struct container *c, const void *attr, size_t attr_size,
			 const uint64_t *ids, size_t id_count, struct reel_error *err)
{
	if (attr_size < PERF_ATTR_SIZE_VER0 || attr_size > MAX_RECORD_BODY / 2)
		return fail(err, REEL_UNSUPPORTED, "cannot write an attr of %zu bytes", attr_size);
	if (c->options.kind == CONTAINER_LIVE && c->data_start)
		return fail(err, REEL_INVALID, "events must be added before the first record");
	if (!array_push(&c->sections.events, (struct attr_section){ .ids.bytes = new_buffer(c) }))
		return fail_no_memory(err);
	struct attr_section *event = &c->sections.events.items[c->sections.events.count - 1];

	put_bytes(&event->attr, attr, attr_size);
	put_repeated(&event->attr, 0, -attr_size % 8);
	if (!buffer_check(&event->attr, err) ||
	    !container_replace_ids(c, c->sections.events.count - 1, ids, id_count, err))
		return false;
	store_u32(event->attr.data + offsetof(struct perf_event_attr, size), event->attr.size,
		  c->options.swap);
	if (is_in_band(c))
		put_attr_records(c, event);
	return buffer_check(&c->pending, err);
}

/* Returns the file offset of the payload. */
static uint64_t put_tracing_data_record(struct container *c, const struct buffer *payload)
{
	size_t start = record_begin(&c->pending, RECORD_TRACING_DATA, 0);

	put_u32(&c->pending, align_up(payload->size, 8));
	record_end(&c->pending, start);
	uint64_t offset = pending_end(c);
	put_bytes(&c->pending, payload->data, payload->size);
	put_repeated(&c->pending, 0, -payload->size % 8);
	return offset;
}

static uint64_t put_feature_record(struct container *c, enum feature feature,
				   const struct buffer *payload)
{
	size_t start = record_begin(&c->pending, RECORD_FEATURE, 0);

	put_u64(&c->pending, feature);
	uint64_t offset = pending_end(c);
	put_bytes(&c->pending, payload->data, payload->size);
	size_t size = c->pending.size - start;

	record_end(&c->pending, start);
	/* perf would parse padding after an old, short topology as the fields that were added
	 * later. */
	if (feature == FEATURE_CPU_TOPOLOGY && c->options.kind == CONTAINER_PIPE &&
	    !c->pending.failed) {
		store_u16(c->pending.data + start + 6, size, c->options.swap);
		c->pending.size = start + size;
	}
	return offset;
}

static void announce_feature(struct container *c, enum feature feature)
{
	struct file_section *section = &c->sections.features[feature];

	/* perf stops at a FEATURE record whose number it does not know. */
	if (feature == FEATURE_TRACING_DATA)
		section->offset = put_tracing_data_record(c, &section->bytes);
	else if (feature <= FEATURE_CLN_SIZE && section->bytes.size <= MAX_FEATURE)
		section->offset = put_feature_record(c, feature, &section->bytes);
	else if (c->options.kind == CONTAINER_PIPE)
		notify(&c->options.notices, NOTICE_WARNING,
		       "pipe format cannot hold feature %u (%s); write a file instead to keep it",
		       feature, describe_size(section->bytes.size).text);
}

bool container_add_feature(struct container *c, enum feature feature, const void *bytes,
			   size_t size, struct reel_error *err)
{
	if (feature == 0 || (unsigned)feature >= FEATURE_COUNT || feature == FEATURE_BUILD_ID ||
	    feature == FEATURE_AUXTRACE || feature == FEATURE_COMPRESSED ||
	    feature == FEATURE_DIR_FORMAT)
		return true;
	struct file_section *section = open_feature(c, feature);

	section->offset = section->bytes.size = 0;
	put_bytes(&section->bytes, bytes, size);
	if (is_in_band(c))
		announce_feature(c, feature);
	return buffer_check(&section->bytes, err) && buffer_check(&c->pending, err);
}

/* Ends the initial metadata. */
static void start_data(struct container *c)
{
	if (c->data_start)
		return;
	if (c->options.level) {
		struct buffer *settings = &open_feature(c, FEATURE_COMPRESSED)->bytes;

		put_u32(settings, 0); /* version */
		put_u32(settings, COMPRESSION_ZSTD);
		put_u32(settings, c->options.level);
		put_u32(settings, 0); /* the ratio is known only at the end */
		put_u32(settings, MAX_FRAME_CONTENT);
		c->pending.failed |= settings->failed;
		announce_feature(c, FEATURE_COMPRESSED);
	}
	record_end(&c->pending, ext_record_begin(&c->pending, EXT_BEGIN, 1));
	c->data_start = pending_end(c);
	if (c->options.kind != CONTAINER_FILE)
		array_for (record, &c->build_ids_seen.entries)
			put_bytes(&c->pending, record->bytes, record->size);
}

void container_set_ratio(struct container *c, uint32_t ratio)
{
	struct file_section *settings = &c->sections.features[FEATURE_COMPRESSED];

	if (settings->bytes.size && !settings->bytes.failed)
		store_u32(settings->bytes.data + 3 * sizeof ratio, ratio, c->options.swap);
}

bool container_add_build_id(struct container *c, const struct build_id_record *entry,
			    struct reel_error *err)
{
	SCOPED_BUFFER record = new_buffer(c);
	size_t seen = c->build_ids_seen.entries.count;

	put_build_id_record(&record, entry);
	if (record.failed ||
	    intern_add(&c->build_ids_seen, record.data, record.size) == INTERN_NONE)
		return fail_no_memory(err);
	if (c->build_ids_seen.entries.count == seen)
		return true;
	struct buffer *all = &open_feature(c, FEATURE_BUILD_ID)->bytes;

	/* The entries have the type 0, as perf's do, so a torn tail does not look like records. */
	put_u32(all, 0);
	put_bytes(all, record.data + sizeof(uint32_t), record.size - sizeof(uint32_t));
	if (c->options.kind != CONTAINER_FILE && c->data_start)
		put_bytes(&c->pending, record.data, record.size);
	return buffer_check(all, err) && buffer_check(&c->pending, err);
}

static bool flush_pending(struct container *c, struct reel_error *err)
{
	if (!buffer_check(&c->pending, err) ||
	    (c->pending.size && !appender_append(&c->out, c->pending.data, c->pending.size, err)))
		return false;
	c->pending.size = 0;
	return true;
}

static size_t seal_size(const struct container *c)
{
	size_t tail_size = file_sections_tail_size(&c->sections);

	/* A large tail follows interim tables, which hold less than it does. */
	return tail_size * (tail_size + SEAL_MARGIN > MAX_RECORD_BODY ? 2 : 1) + SEAL_MARGIN;
}

bool container_append(struct container *c, const void *records, size_t size, struct reel_error *err)
{
	start_data(c);
	/* Fail while there is still enough disk space to seal the file. */
	if (c->options.kind == CONTAINER_LIVE &&
	    !appender_reserve(&c->out, c->pending.size + size + seal_size(c), err))
		return false;
	return flush_pending(c, err) && (size == 0 || appender_append(&c->out, records, size, err));
}

bool container_append_aux(struct container *c, const void *record, size_t size,
			  struct reel_error *err)
{
	if (!container_append(c, record, size, err))
		return false;
	container_expect_aux(c);
	struct buffer *index = &c->sections.features[FEATURE_AUXTRACE].bytes;

	put_u64(index, c->out.size - size);
	put_u64(index, load_u16((const uint8_t *)record + 6, c->options.swap));
	if (!index->failed)
		store_u64(index->data, load_u64(index->data, index->swap) + 1, index->swap);
	return buffer_check(index, err);
}

void container_expect_aux(struct container *c)
{
	struct buffer *index = &open_feature(c, FEATURE_AUXTRACE)->bytes;

	if (!index->size)
		put_u64(index, 0);
}

static bool sync_if_asked(struct container *c, struct reel_error *err)
{
	return !c->options.sync || fdatasync(c->out.fd) == 0 || fail_write(err, c->name);
}

/* Writes the pending bytes first, and then the header that points to them. */
static bool write_header(struct container *c, const struct buffer *header, struct reel_error *err)
{
	return buffer_check(header, err) && flush_pending(c, err) && sync_if_asked(c, err) &&
	       appender_overwrite(&c->out, header->data, header->size, 0, err);
}

static bool write_tail_and_header(struct container *c, struct reel_error *err)
{
	SCOPED_BUFFER header = new_buffer(c);

	file_sections_put_tail(&c->sections, c->data_start, pending_end(c), &c->pending, &header);
	return write_header(c, &header, err);
}

static bool write_interim_tables(struct container *c, struct reel_error *err)
{
	SCOPED_BUFFER header = new_buffer(c);

	file_sections_put_interim(&c->sections, c->data_start, c->out.size, &c->pending, &header);
	return write_header(c, &header, err);
}

/* While a file is sealed, its last record extends past the data section, by `overhang` bytes. perf
 * maps no more than that section's end, starting at a page, and needs the record to fit. */
static void put_last_rounds(struct container *c, size_t overhang)
{
	uint64_t min_end = align_up(overhang, sysconf(_SC_PAGESIZE));

	put_empty_record(&c->pending, RECORD_FINISHED_ROUND);
	do {
		size_t round = record_begin(&c->pending, RECORD_FINISHED_ROUND, 0);

		put_repeated(&c->pending, 0,
			     MIN(min_end - MIN(pending_end(c), min_end), MAX_RECORD_BODY));
		record_end(&c->pending, round);
	} while (pending_end(c) < min_end && !c->pending.failed);
}

/* Converts a live file to file format, such that stock perf can read it after each write. Until the
 * header is replaced, whatever is appended must be a record. So a small tail is the payload of one,
 * and a large one waits until interim tables have taken the file out of pipe format. */
static bool seal(struct container *c, struct reel_error *err)
{
	size_t tail_size = file_sections_tail_size(&c->sections);

	if (tail_size > MAX_RECORD_BODY) {
		put_last_rounds(c, MAX_FEATURE_TABLE_SIZE);
		return write_interim_tables(c, err) && write_tail_and_header(c, err);
	}
	put_last_rounds(c, tail_size);

	uint64_t size_field = pending_end(c) + 6;
	uint8_t bare_size[2];

	put_u32(&c->pending, RECORD_FINISHED_ROUND);
	put_u16(&c->pending, 0);
	put_u16(&c->pending, RECORD_HEADER_SIZE + tail_size);
	store_u16(bare_size, RECORD_HEADER_SIZE, c->options.swap);
	return write_tail_and_header(c, err) &&
	       appender_overwrite(&c->out, bare_size, sizeof bare_size, size_field, err);
}

bool container_finish(struct container *c, struct reel_error *err)
{
	start_data(c);
	switch (c->options.kind) {
	case CONTAINER_PIPE:
		record_end(&c->pending, ext_record_begin(&c->pending, EXT_END, 1));
		return flush_pending(c, err);
	case CONTAINER_FILE:
		/* perf takes an empty data section to mean that the recorder died. */
		if (pending_end(c) == c->data_start)
			put_empty_record(&c->pending, RECORD_FINISHED_ROUND);
		return write_tail_and_header(c, err) && sync_if_asked(c, err);
	default:
		return seal(c, err) && appender_unreserve(&c->out, err) && sync_if_asked(c, err);
	}
}

uint64_t container_size(const struct container *c)
{
	return c->out.size;
}
