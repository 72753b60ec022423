#include "stream/write/file_sections.h"

#include <linux/perf_event.h>

#define MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2", from a little-endian writer */

enum { SECTION_REF_SIZE = 16 }; /* perf's struct perf_file_section */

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

static size_t size_in_tail(const struct file_section *section)
{
	return section->offset ? 0 : align_up(section->bytes.size, 8);
}

size_t file_sections_tail_size(const struct file_sections *sections)
{
	size_t size = feature_table_size(sections) + attr_table_size(sections);

	for (size_t bit = 0; bit < FEATURE_COUNT; bit++)
		size += size_in_tail(&sections->features[bit]);
	array_for (event, &sections->events)
		size += size_in_tail(&event->ids);
	return size;
}

/* The contents of the sections that are written after the tables. */
struct tail_contents {
	uint64_t offset;
	struct buffer bytes;
};

static void put_section_ref(struct buffer *table, const struct file_section *section,
			    struct tail_contents *contents)
{
	put_u64(table, section->offset ?: contents->offset + contents->bytes.size);
	put_u64(table, section->bytes.size);
	if (section->offset)
		return;
	put_bytes(&contents->bytes, section->bytes.data, section->bytes.size);
	put_repeated(&contents->bytes, 0, -section->bytes.size % 8);
}

/* perf expects the ids right after attr.size bytes, so every attr's size must be the slot's. */
static void put_attr_slot(struct buffer *table, const struct buffer *attr, size_t size)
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

void file_sections_put_tail(const struct file_sections *sections, uint64_t data_start,
			    uint64_t data_end, struct buffer *tail, struct buffer *header)
{
	uint64_t attrs_start = data_end + feature_table_size(sections);
	uint64_t bitmap[FEATURE_COUNT / 64] = { 0 };
	struct tail_contents contents = { .offset = attrs_start + attr_table_size(sections) };
	size_t slot_attr_size = attr_size(sections);

	for (size_t bit = 0; bit < FEATURE_COUNT; bit++) {
		if (!sections->features[bit].is_present)
			continue;
		bitmap[bit / 64] |= UINT64_C(1) << bit % 64;
		put_section_ref(tail, &sections->features[bit], &contents);
	}
	array_for (event, &sections->events) {
		put_attr_slot(tail, &event->attr, slot_attr_size);
		put_section_ref(tail, &event->ids, &contents);
	}
	put_bytes(tail, contents.bytes.data, contents.bytes.size);
	tail->failed |= contents.bytes.failed;
	buffer_free(&contents.bytes);

	put_file_magic(header, FILE_HEADER_SIZE);
	put_u64(header, slot_attr_size + SECTION_REF_SIZE);
	put_u64(header, attrs_start);
	put_u64(header, attr_table_size(sections));
	put_u64(header, data_start);
	put_u64(header, data_end - data_start);
	put_repeated(header, 0, SECTION_REF_SIZE); /* the obsolete event_types section */
	for (size_t word = 0; word < ARRAY_SIZE(bitmap); word++)
		put_u64(header, bitmap[word]);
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
