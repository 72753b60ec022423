#include "stream/write/file_sections.h"

#include <linux/perf_event.h>

#include "format/encode.h"

#define MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2", from a little-endian writer */

static size_t attr_size(const struct file_sections *sections)
{
	size_t size = PERF_ATTR_SIZE_VER0;

	array_for (event, &sections->events)
		size = MAX(size, event->attr.size);
	return size;
}

static size_t feature_table_size(const struct file_sections *sections)
{
	size_t size = 0;

	for (size_t bit = 0; bit < FEATURE_COUNT; bit++)
		size += sections->features[bit].is_present * SECTION_REF_SIZE;
	return size;
}

static size_t attr_table_size(const struct file_sections *sections)
{
	return sections->events.count * (attr_size(sections) + SECTION_REF_SIZE);
}

/* Ids that are in the preamble are not repeated. */
static size_t ids_size(const struct file_sections *sections)
{
	size_t size = 0;

	array_for (event, &sections->events)
		size += event->ids.offset ? 0 : event->ids.bytes.size;
	return size;
}

/* Perfetto reads features only forwards from their table, so all are repeated in the tail. It also
 * needs their offsets to differ, and the file to end with the last. So the padding comes first, and
 * is never empty. */
static size_t padding_before(const struct file_section *feature)
{
	return 8 - feature->bytes.size % 8;
}

size_t file_sections_tail_size(const struct file_sections *sections)
{
	size_t size = feature_table_size(sections) + attr_table_size(sections) + ids_size(sections);

	for (size_t bit = 0; bit < FEATURE_COUNT; bit++) {
		const struct file_section *feature = &sections->features[bit];

		if (feature->is_present)
			size += padding_before(feature) + feature->bytes.size;
	}
	return size;
}

static void put_section_ref(struct buffer *b, uint64_t offset, uint64_t size)
{
	put_u64(b, offset);
	put_u64(b, size);
}

/* perf expects the ids right after attr.size bytes, so every attr's size must be the slot's. */
static void put_padded_attr(struct buffer *table, const struct buffer *attr, size_t size)
{
	size_t start = table->size;

	put_bytes(table, attr->data, attr->size);
	put_repeated(table, 0, size - attr->size);
	if (!table->failed)
		store_u32(table->data + start + offsetof(struct perf_event_attr, size), size,
			  table->swap);
}

void put_file_magic(struct buffer *b, uint64_t header_size)
{
	put_u64(b, MAGIC);
	put_u64(b, header_size);
}

struct file_layout {
	uint64_t data_start, data_end, attrs_start;
	size_t attr_size;
	uint64_t bitmap[FEATURE_COUNT / 64];
};

static void list_feature(struct file_layout *layout, struct buffer *table, size_t bit,
			 uint64_t offset, uint64_t size)
{
	layout->bitmap[bit / 64] |= UINT64_C(1) << bit % 64;
	put_section_ref(table, offset, size);
}

static void put_file_header(struct buffer *b, const struct file_layout *layout, size_t events)
{
	size_t slot_size = layout->attr_size + SECTION_REF_SIZE;

	put_file_magic(b, FILE_HEADER_SIZE);
	put_u64(b, slot_size);
	put_section_ref(b, layout->attrs_start, events * slot_size);
	put_section_ref(b, layout->data_start, layout->data_end - layout->data_start);
	put_section_ref(b, 0, 0); /* the obsolete event_types section */
	for (size_t word = 0; word < ARRAY_SIZE(layout->bitmap); word++)
		put_u64(b, layout->bitmap[word]);
}

void file_sections_put_tail(const struct file_sections *sections, uint64_t data_start,
			    uint64_t data_end, struct buffer *tail, struct buffer *header)
{
	struct file_layout layout = {
		.data_start = data_start,
		.data_end = data_end,
		.attrs_start = data_end + feature_table_size(sections),
		.attr_size = attr_size(sections),
	};
	uint64_t contents_start = layout.attrs_start + attr_table_size(sections);
	SCOPED_BUFFER attrs = { .swap = tail->swap };
	SCOPED_BUFFER contents = { 0 };

	array_for (event, &sections->events) {
		const struct file_section *ids = &event->ids;

		put_padded_attr(&attrs, &event->attr, layout.attr_size);
		put_section_ref(&attrs, ids->offset ?: contents_start + contents.size,
				ids->bytes.size);
		if (!ids->offset)
			put_bytes(&contents, ids->bytes.data, ids->bytes.size);
	}
	for (size_t bit = 0; bit < FEATURE_COUNT; bit++) {
		const struct file_section *feature = &sections->features[bit];

		if (!feature->is_present)
			continue;
		put_repeated(&contents, 0, padding_before(feature));
		list_feature(&layout, tail, bit, contents_start + contents.size,
			     feature->bytes.size);
		put_bytes(&contents, feature->bytes.data, feature->bytes.size);
	}
	put_bytes(tail, attrs.data, attrs.size);
	put_bytes(tail, contents.data, contents.size);
	tail->failed |= attrs.failed || contents.failed;
	put_file_header(header, &layout, sections->events.count);
}

/* Adds the reference to the attr table. A list that spans records has their headers among its ids,
 * where they match nothing. */
static void put_interim_ids(const struct file_section *ids, uint64_t offset, struct buffer *records,
			    struct buffer *attrs)
{
	size_t first = records->size + RECORD_HEADER_SIZE;

	if (ids->offset || !ids->bytes.size) {
		put_section_ref(attrs, ids->offset, ids->bytes.size);
		return;
	}
	for (size_t done = 0; done < ids->bytes.size; done += MAX_RECORD_BODY) {
		size_t round = record_begin(records, RECORD_FINISHED_ROUND, 0);

		put_bytes(records, ids->bytes.data + done,
			  MIN(ids->bytes.size - done, MAX_RECORD_BODY));
		record_end(records, round);
	}
	put_section_ref(attrs, offset + first, records->size - first);
}

/* A table that spans records has their headers in place of sig_data, which no reader uses. */
static void put_interim_attrs(struct buffer *records, const struct buffer *attrs, size_t slot_size)
{
	enum { SIG_DATA = PERF_ATTR_SIZE_VER6 };
	size_t stride = (MAX_RECORD_BODY - SIG_DATA) / slot_size * slot_size;

	for (size_t start = 0, end = stride + SIG_DATA; start < attrs->size;
	     start = end + RECORD_HEADER_SIZE, end += stride) {
		size_t round = record_begin(records, RECORD_FINISHED_ROUND, 0);

		put_bytes(records, attrs->data + start, MIN(end, attrs->size) - start);
		record_end(records, round);
	}
	records->failed |= attrs->failed;
}

void file_sections_put_interim(const struct file_sections *sections, uint64_t data_start,
			       uint64_t offset, struct buffer *records, struct buffer *header)
{
	struct file_layout layout = {
		.data_start = data_start,
		.attr_size = MAX(attr_size(sections), PERF_ATTR_SIZE_VER7),
	};
	SCOPED_BUFFER attrs = { .swap = records->swap };

	array_for (event, &sections->events) {
		put_padded_attr(&attrs, &event->attr, layout.attr_size);
		put_interim_ids(&event->ids, offset, records, &attrs);
	}
	size_t round = record_begin(records, RECORD_FINISHED_ROUND, 0);

	layout.data_end = offset + records->size;
	for (size_t bit = 0; bit < FEATURE_COUNT; bit++) {
		const struct file_section *feature = &sections->features[bit];

		if (feature->offset)
			list_feature(&layout, records, bit, feature->offset, feature->bytes.size);
	}
	record_end(records, round);
	layout.attrs_start = offset + records->size + RECORD_HEADER_SIZE;
	put_interim_attrs(records, &attrs, layout.attr_size + SECTION_REF_SIZE);
	put_file_header(header, &layout, sections->events.count);
}

void file_sections_free(struct file_sections *sections)
{
	array_for (event, &sections->events) {
		buffer_free(&event->attr);
		buffer_free(&event->ids.bytes);
	}
	array_free(&sections->events);
	for (size_t bit = 0; bit < FEATURE_COUNT; bit++)
		buffer_free(&sections->features[bit].bytes);
}
